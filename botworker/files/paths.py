"""Which files a bot's config may name. Whatever a step reads can end up in a chat."""

from pathlib import Path

from botworker.core.errors import Invalid
from config.settings import settings


def permitted_path(field: str, written: str) -> Path:
    """The real path, after links. Raises `Invalid` for `field` if bots may not read it."""
    try:
        path = (settings().root / written).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise Invalid({field: f"{written!r} is not a usable path: {error}"}) from None
    if _holds_secrets(path) or _is_env_file(Path(written)):
        raise Invalid({field: f"{written!r} holds settings or botworker's own data"})
    if not any(map(path.is_relative_to, (settings().root, *settings().readable_paths))):
        raise Invalid(
            {field: f"{written!r} is outside BOTWORKER_ROOT and BOTWORKER_READABLE_PATHS"}
        )
    return path


def _holds_secrets(path: Path) -> bool:
    home, env_file = settings().home, settings().root / ".env"
    # The operator may keep files of their own in the home, but not in our folders.
    ours = [home / name for name in ("postgres", "postgres-draft", "secrets", "run", "logs")]
    return (
        _is_env_file(path)
        or any(map(path.is_relative_to, (*ours, Path("/proc"), Path("/dev"))))
        or (env_file.exists() and path.exists() and path.samefile(env_file))
    )


def _is_env_file(path: Path) -> bool:
    name = path.name.lower()
    return name.endswith(".env") or name.startswith(".env.")
