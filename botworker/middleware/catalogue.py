"""Finding a step's class by the name in a config."""

from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from pkgutil import resolve_name

from botworker.errors import BotworkerError
from botworker.middleware.step import Middleware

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


class UnknownStep(BotworkerError):
    """No step has that name."""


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
