"""The `middleware` list in a config, and finding each step's class by its name there."""

from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from pydantic import Field

from botworker.core.errors import BotworkerError, Invalid
from botworker.core.stored_config import EmptyAsObject, StoredConfig, parse_config
from botworker.core.turn import Turn
from botworker.middleware.step import Middleware

MAX_STEPS = 50
ENTRY_POINT_GROUP = "botworker.middleware"
PHP_NAMESPACE = "BinktermPHP\\AiBot\\Middleware\\"

_STEPS = "botworker.middleware.steps"
BUILT_IN = {
    "SlashCommandMiddleware": f"{_STEPS}.slash_command",
    "FilePromptInjectorMiddleware": f"{_STEPS}.file_prompt",
    "UrlPromptInjectorMiddleware": f"{_STEPS}.url_prompt",
    "RegexFilterMiddleware": f"{_STEPS}.regex_filter",
    "RagPromptInjectorMiddleware": f"{_STEPS}.rag_prompt",
}


class Entry(StoredConfig):
    name: str = Field("", alias="class")
    config: Annotated[dict[str, Any], EmptyAsObject] = Field(default_factory=dict)
    on_error: Literal["fail", "skip"] = "fail"


class PipelineConfig(StoredConfig):
    """The base of the config of every activity that can reach a model."""

    middleware: tuple[Annotated[Entry, EmptyAsObject], ...] = Field((), max_length=MAX_STEPS)


class UnknownStep(BotworkerError):
    """No step has that name."""


def steps_of(turn: Turn, config: Any) -> tuple[Entry, ...]:
    """The bot-wide steps, then those in an activity's config, then the search of its knowledge."""
    own = PipelineConfig.parse(config).middleware
    if turn.settings.knowledge:
        own += (Entry.parse(knowledge_step(turn.settings.knowledge)),)
    if not turn.settings.middleware:
        return own
    return PipelineConfig.parse({"middleware": turn.settings.middleware}).middleware + own


def knowledge_step(base: str) -> dict[str, Any]:
    return {"class": "RagPromptInjectorMiddleware", "config": {"base": base}}


def check_pipeline(config: Any) -> None:
    """Raise `Invalid`, naming the step and the field, for a pipeline that should not be saved."""
    for index, entry in enumerate(PipelineConfig.parse(config).middleware):
        where = f"middleware.{index}"
        try:
            step = step_class(entry.name)
        except UnknownStep as error:
            raise Invalid({f"{where}.class": str(error)}) from None
        except Exception as error:
            raise Invalid({f"{where}.class": f"{entry.name} fails to import: {error}"}) from None
        try:
            step.check(parse_config(step.Config, entry.config))
        except Invalid as error:
            named = {field: f"{what} ({step.__name__})" for field, what in error.problems.items()}
            raise Invalid(named).within(f"{where}.config") from None


def short_name(written: str) -> str:
    return written.strip().removeprefix("\\").removeprefix(PHP_NAMESPACE)


@cache
def named_steps() -> dict[str, str]:
    """The built-in steps and those of installed packages, as import paths by name."""
    installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    return installed | {name: f"{module}:{name}" for name, module in BUILT_IN.items()}


@cache
def step_class(written: str) -> type[Middleware]:
    """A module that exists and fails to import raises its own error: it is broken, not unknown."""
    name = short_name(written)
    path = named_steps().get(name, name)
    module, _, attribute = path.rpartition(":" if ":" in path else ".")
    unknown = UnknownStep(
        f"no step is named {written!r}; use a Python class's dotted path "
        f"or one of {', '.join(named_steps())}"
    )
    parts = module.split(".")
    if "__main__" in parts or not all(part.isidentifier() for part in (*parts, attribute)):
        raise unknown
    try:
        found = getattr(resolve_name(f"{module}:"), attribute, None)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            raise unknown from None
        raise
    if found is None:
        raise unknown
    if not (isinstance(found, type) and issubclass(found, Middleware)) or isabstract(found):
        raise UnknownStep(f"{written!r} is not a subclass of botworker.Middleware with a `handle`")
    return found
