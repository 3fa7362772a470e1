"""Settings, read once per process from the environment and the `.env` in the root folder."""

import os
import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from config.home import Home
from config.languages import check_language, language_tag
from config.models import ModelSettings, lowered

SECRET_SUFFIXES = ("_KEY", "_TOKEN", "_PASSWORD", "_PASS", "_SECRET")
# Run as root, Postgres drops to `nobody`, who cannot enter root's home folder.
ROOTS_PROGRAMS = Path("/var/cache/botworker")
# A child inherits the values of `.env` as variables. This one tells it which those are.
_FROM_FILE = "_BOTWORKER_FROM_ENV_FILE"

S = TypeVar("S", bound=BaseSettings)


class SettingsError(Exception):
    """A setting is wrong or missing. The message names it, and never repeats its value."""


def _url(*schemes: str) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        with suppress(ValueError):
            parts = urlsplit(secret.get_secret_value())
            if parts.scheme in schemes and parts.port != 0:
                return secret
        raise ValueError(
            f"expected {schemes[0]}://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with special characters in the password percent-encoded"
        )

    return AfterValidator(check)


def _path_list(value: object) -> object:
    return [part for part in value.split(os.pathsep) if part] if isinstance(value, str) else value


def _known_language(written: str, info: ValidationInfo) -> str:
    check_language(tag := language_tag(written), info.data.get("root", Path()))
    return tag


FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(gt=0, le=10**8)]
LogLevel = Literal["debug", "info", "warning", "error"]


class Services(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True)

    database_url: (
        Annotated[SecretStr, _url("postgresql", "postgres", "postgresql+psycopg")] | None
    ) = None
    redis_url: Annotated[SecretStr, _url("redis", "rediss")] | None = None

    # How a BinktermPHP board's .env names its database.
    db_host: str = "localhost"
    db_port: Port = 5432
    db_name: str | None = None
    db_user: str = "postgres"
    db_pass: SecretStr = SecretStr("")
    db_ssl: bool = False
    db_ssl_ca: str | None = None
    db_ssl_cert: str | None = None
    db_ssl_key: str | None = None

    def configured(self) -> dict[str, str]:
        """The services that the operator has named, by variable name."""
        urls = {}
        if self.database_url:
            urls["DATABASE_URL"] = (
                "postgresql:" + self.database_url.get_secret_value().partition(":")[2]
            )
        elif self.db_name:
            user, password, host, name = (
                quote(part, safe="")
                for part in (
                    self.db_user,
                    self.db_pass.get_secret_value(),
                    self.db_host,
                    self.db_name,
                )
            )
            ssl = f"?{self._ssl_options()}" if self.db_ssl else ""
            urls["DATABASE_URL"] = (
                f"postgresql://{user}:{password}@{host}:{self.db_port}/{name}{ssl}"
            )
        if self.redis_url:
            urls["REDIS_URL"] = _verifying(self.redis_url.get_secret_value())
        return urls

    def _ssl_options(self) -> str:
        """Given a CA, libpq checks the server's certificate even in the mode `require`."""
        files = {
            "sslrootcert": self.db_ssl_ca,
            "sslcert": self.db_ssl_cert,
            "sslkey": self.db_ssl_key,
        }
        paths = {option: settings().root / file for option, file in files.items() if file}
        return urlencode({"sslmode": "require", **paths}, quote_via=quote)


def _verifying(redis_url: str) -> str:
    """Left to themselves, redis-py checks the certificate and Celery's client does not."""
    parts = urlsplit(redis_url)
    if parts.scheme != "rediss":
        return redis_url
    options = dict(parse_qsl(parts.query))
    # Celery also takes the spelling CERT_NONE, and redis-py does not.
    wanted = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    return parts._replace(query=urlencode(options | {"ssl_cert_reqs": wanted})).geturl()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BOTWORKER_", env_ignore_empty=True, frozen=True)

    home: FullPath = Path("~/.botworker")
    root: FullPath = Path()
    programs: FullPath | None = None
    readable_paths: Annotated[tuple[FullPath, ...], NoDecode, BeforeValidator(_path_list)] = ()

    web_host: str = "127.0.0.1"
    web_port: Port = 8080
    flower_host: str = "127.0.0.1"
    flower_port: Port = 5555
    admin_password: SecretStr | None = None
    alert_urls: SecretStr | None = None
    public_url: HttpUrl | None = None
    language: Annotated[str, AfterValidator(_known_language)] | None = None

    log_level: Annotated[LogLevel, BeforeValidator(lowered)] = "info"
    log_format: Annotated[Literal["text", "json"], BeforeValidator(lowered)] = "text"
    log_file: FullPath | None = None
    pid_file: FullPath | None = None

    workers: int | None = Field(None, ge=1, le=64)
    concurrency: int = Field(200, ge=1, le=2000)
    database_connections: int = Field(10, ge=1, le=200)
    min_free_disk_mb: int = Field(50, ge=0)

    max_message_chars: int = Field(16_000, ge=1, le=100_000)
    max_history_chars: int = Field(24_000, ge=0)
    rate_limit: int = Field(120, ge=0, le=100_000)

    call_seconds: Seconds = 60
    failover_seconds: Seconds = 4
    outage_seconds: Seconds = 1800
    outage_budget_share: Decimal = Field(Decimal("0.25"), gt=0, le=1)
    lease_seconds: Annotated[Seconds, Field(ge=1)] = 15
    turn_seconds: Seconds = 600
    turn_expiry_seconds: Seconds = 86_400
    trace_retention_days: int = Field(7, ge=0, le=36_500)
    turn_retention_days: int = Field(30, ge=1, le=36_500)
    attachment_retention_days: int = Field(30, ge=1, le=36_500)

    tool_steps: int = Field(8, ge=1, le=100)
    tool_seconds: Seconds = 30
    tool_turn_seconds: Seconds = 180
    tool_turn_usd: Decimal = Field(Decimal(1), ge=0, lt=10**6)
    tool_result_chars: int = Field(8000, ge=200, le=1_000_000)
    handover_seconds: Seconds = 4 * 3600


def settings() -> Settings:
    return _load()[0]


def model_settings() -> ModelSettings:
    return _load()[1]


def read_settings(model: type[S]) -> S:
    """For a part that has settings of its own, such as a platform."""
    _load()
    try:
        return model()
    except ValidationError as error:
        raise SettingsError(_explain(error, model.model_config["env_prefix"])) from None


def configured_services() -> dict[str, str]:
    return _load()[2].configured()


def home() -> Home:
    return Home(settings().home)


def programs_folder() -> Path:
    """Where downloaded programs and the embedding model are kept."""
    if settings().programs is None and os.geteuid() != 0:
        return home().folder("programs")
    return settings().programs or ROOTS_PROGRAMS


def service_url(name: Literal["DATABASE_URL", "REDIS_URL"]) -> str:
    """The configured address, or else the one that a running `botworker up` has announced."""
    url = configured_services().get(name) or home().addresses().get(name)
    if not url:
        raise SettingsError(
            f"{name} is not set, and botworker is not running in {settings().home}. "
            f"Start it with `botworker up`, or set {name}."
        )
    return url


def public_url() -> str:
    """Where people reach the web app, for links that are sent elsewhere."""
    own = f"http://{settings().web_host}:{settings().web_port}"
    return str(settings().public_url or own).rstrip("/")


def flower_password() -> str:
    chosen = settings().admin_password
    return chosen.get_secret_value() if chosen else home().secret("flower")


def alert_urls() -> list[str]:
    """Separated by spaces, or by commas. A URL may have commas of its own."""
    written = settings().alert_urls
    separator = r"[\s,]*\s[\s,]*|,+(?=[\w+.-]+://)|,+$"
    return (
        [url for url in re.split(separator, written.get_secret_value()) if url] if written else []
    )


@cache
def secret_values() -> tuple[str, ...]:
    """Every secret that this process was given, longest first."""
    _load()
    variables = home().addresses() | dict(os.environ)
    found = {value.strip() for name, value in variables.items() if _is_secret(name)}
    found |= set(alert_urls())
    for name, value in variables.items():
        if name.endswith(("_URL", "_BASE")):
            with suppress(ValueError):
                password = urlsplit(value).password or ""
                found |= {password, unquote(password)}
    # Masking a very short value would garble ordinary words.
    return tuple(sorted((value for value in found if len(value) >= 8), key=len, reverse=True))


def _is_secret(variable: str) -> bool:
    return variable.endswith(SECRET_SUFFIXES) and variable != "DB_SSL_KEY"  # That one is a path.


def reload_settings() -> None:
    _load.cache_clear()
    secret_values.cache_clear()


@cache
def _load() -> tuple[Settings, ModelSettings, Services]:
    _read_env_file()
    try:
        general = Settings()
        # A worker started by hand uses the local model of the `botworker up` beside it.
        local: dict[str, Any] = {
            name.lower(): value
            for name, value in Home(general.home).addresses().items()
            if name.startswith("BOTWORKER_LOCAL_MODEL_")
        }
        return general, ModelSettings(**local), Services()
    except ValidationError as error:
        prefix = "BOTWORKER_" if error.title == "Settings" else ""
        raise SettingsError(_explain(error, prefix)) from None


def live_secret(name: str) -> str:
    """A platform's token. If it comes from `.env`, a change of that file takes effect at once."""
    if name and (name in os.environ.get(_FROM_FILE, "").split() or not os.environ.get(name)):
        with suppress(OSError, SettingsError):  # With no file to read, it stays as it was.
            found = _env_file().stat()
            value = _values_at(_env_file(), found.st_mtime_ns, found.st_size).get(name, "")
            if value != os.environ.get(name, ""):
                _set_from_file(name, value)
                secret_values.cache_clear()
    return os.environ.get(name, "").strip()


def _env_file() -> Path:
    return Path(os.environ.get("BOTWORKER_ROOT") or ".").expanduser() / ".env"


def _read_env_file() -> None:
    for name, value in _values_in(_env_file()).items():
        if not os.environ.get(name):
            _set_from_file(name, value)


def _set_from_file(name: str, value: str) -> None:
    os.environ[name] = value
    os.environ[_FROM_FILE] = " ".join({name, *os.environ.get(_FROM_FILE, "").split()})


@lru_cache(maxsize=1)
def _values_at(file: Path, *_version: int) -> dict[str, str]:
    return _values_in(file)


def _values_in(file: Path) -> dict[str, str]:
    try:
        values = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise SettingsError(f"{file.resolve()} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {file.resolve()}: {error.strerror}.") from None
    for name, value in values.items():
        if "\0" in f"{name}{value}":
            raise SettingsError(f"{file.resolve()} is not UTF-8 text. Save it as UTF-8.")
    return {name.upper(): value for name, value in values.items() if value}


def _explain(error: ValidationError, prefix: str) -> str:
    problems = []
    for problem in error.errors():
        field, *within = problem["loc"] or ["AI_DEFAULT_PROVIDER"]  # The one check across fields.
        name = within[0] if field == "botworker_prices" and within else f"{prefix}{field}"
        if field == "botworker_providers":
            name = "__".join(map(str, [field, *within[:2]]))
        problems.append(f"{str(name).upper()}: {problem['msg'].removeprefix('Value error, ')}")
    return "Bad setting. " + "; ".join(problems)
