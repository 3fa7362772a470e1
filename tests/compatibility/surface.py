"""Lists what programs may rely on. To record additions: python -m tests.compatibility.surface"""

import inspect
from pathlib import Path

import typer
from pydantic import AliasChoices, BaseModel

import botworker
import botworker.testing
from botworker.bots.spec import ActivitySpec, BotSpec
from botworker.cli import app as cli
from botworker.core.registry import installed_activities
from botworker.middleware.entries import BUILT_IN, Entry, step_class
from botworker.platforms.discord.config import DiscordSettings
from botworker.web.app import create_app
from config.models import ModelSettings
from config.settings import Services, Settings

RECORD = Path(__file__).with_name("surface.txt")


def recorded():
    return set(RECORD.read_text().splitlines())


def current():
    return {*_python(), *_commands(typer.main.get_command(cli)), *_routes(), *_settings()}


def _python():
    for module in (botworker, botworker.testing):
        for name in module.__all__:
            exported, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield path
            if inspect.isclass(exported):
                yield from _members(path, exported)
            elif inspect.isfunction(exported):
                yield from _arguments(path, exported)


def _members(path, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("botworker")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in names - {"model_config"}:
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isroutine(member := getattr(cls, name, None)):
                yield from _arguments(f"{path}.{name}", member)
    for name in names & {"__init__", "__call__"}:
        yield from _arguments(f"{path}.{name}", getattr(cls, name))
    if inspect.isabstract(cls):
        yield f"{path} must implement {', '.join(sorted(cls.__abstractmethods__))}"


def _arguments(path, function):
    """A new required argument breaks callers too, so the required ones share a line."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        yield f"{path} takes {parameter.name}" + (f" at {position}" if is_positional else "")
    required = [
        p.name
        for p in parameters
        if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]
    yield f"{path} requires {', '.join(required) or 'nothing'}"


def _commands(command, path="command botworker"):
    yield path
    for parameter in command.params:
        yield from (f"{path} {spelling}" for spelling in parameter.opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _routes():
    app = create_app()
    spec = app.openapi()
    yield from _pages(app.routes)
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            yield from (f"{route} {p['in']} {p['name']}" for p in operation.get("parameters", ()))
            answers = {code: r for code, r in operation["responses"].items() if code < "300"}
            for part, body in ({"body": operation.get("requestBody", {})} | answers).items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from (f"{route} {part} {field}" for field in _fields(schema, spec))


def _pages(routes):
    for route in routes:
        if included := getattr(route, "original_router", None):
            yield from _pages(included.routes)
        for method in getattr(route, "methods", None) or ():
            yield f"route {method} {route.path}"


def _fields(schema, spec, seen=()):
    if reference := schema.get("$ref"):
        if reference not in seen:
            named = spec["components"]["schemas"][reference.rpartition("/")[2]]
            yield from _fields(named, spec, (*seen, reference))
        return
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
    for one in inner:
        if isinstance(one, dict):
            yield from _fields(one, spec, seen)
    for name, one in schema.get("properties", {}).items():
        yield name
        yield from (f"{name}.{field}" for field in _fields(one, spec, seen))


def _settings():
    for model in (Settings, ModelSettings, Services, DiscordSettings):
        prefix = model.model_config["env_prefix"]
        for name, field in model.model_fields.items():
            alias = field.validation_alias
            names = alias.choices if isinstance(alias, AliasChoices) else [prefix + name]
            yield from (f"setting {one.upper()}" for one in names)
    configs: dict[str, type[BaseModel]] = {"bot": BotSpec, "activity": ActivitySpec, "step": Entry}
    configs |= {f"step {name}": step_class(name).Config for name in BUILT_IN}
    for kind, activity in installed_activities().items():
        configs[f"activity {kind}"] = activity.Config
        if hasattr(activity, "Entry"):
            configs[f"schedule {kind}"] = activity.Entry
    for owner, model in configs.items():
        yield from (f"field {owner} {f.alias or name}" for name, f in model.model_fields.items())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
