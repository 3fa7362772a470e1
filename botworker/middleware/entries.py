"""The `middleware` list in a config, and finding each step's class by its name there."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from pydantic import Field

from botworker.bots.labels import STEP_TITLES
from botworker.bots.masking import scrubbed
from botworker.bots.package_steps import ENTRY_POINT_GROUP
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.stored_config import EmptyAsObject, StoredConfig, parse_config
from botworker.core.turn import Turn
from botworker.middleware.step import Middleware

MAX_STEPS = 50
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

    def is_skipped_after(self, error: Exception) -> bool:
        """Whether a turn goes on without the step, once loading or running it has raised this.

        A board skips a bare name that it does not know, so its bots may hold one and work. A name
        with a namespace or a module is somebody's own step, and may be a filter.
        """
        if "on_error" in self.model_fields_set:
            return self.on_error == "skip"
        return isinstance(error, UnknownStep) and not {"\\", ".", ":"} & set(self.name)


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
            title = STEP_TITLES.get(step.__name__, step.__name__)
            named = {field: f"{what} ({title})" for field, what in error.problems.items()}
            raise Invalid(named).within(f"{where}.config") from None


def unloadable(entries: Iterable[Entry]) -> Iterator[str]:
    """A sentence for each step that this process cannot load, and that may not be skipped."""
    for entry in entries:
        try:
            step_class(entry.name)
        except Exception as error:  # A package's own code may raise anything.
            if not entry.is_skipped_after(error):
                cause = scrubbed(str(error), entry.config)
                yield f"the step {entry.name} cannot be loaded, so turns fail: {cause}"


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
    if "\\" in written and name not in named_steps():
        raise UnknownStep(f"{written} is a PHP class; rewrite it in Python, or remove it")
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
