"""Passwords, as bcrypt hashes that PHP reads and writes too."""

import secrets
from contextlib import suppress

import bcrypt

from botworker.core.errors import Invalid
from botworker.core.language import tr

MIN_CHARS = 8
MAX_BYTES = 72  # bcrypt reads no further, and PHP cuts there without a word.

# Checked when there is no usable hash, so that the time taken does not tell which users exist.
_DECOY = bcrypt.gensalt()


def new_password() -> str:
    return secrets.token_urlsafe(12)


def check_length(password: str) -> None:
    if len(password) < MIN_CHARS:
        raise Invalid({"password": tr("Use at least {least} characters.", least=MIN_CHARS)})
    if len(password.encode()) > MAX_BYTES:
        fitting = len(password.encode()[:MAX_BYTES].decode(errors="ignore"))
        problem = tr("This is too long. Only its first {most} characters fit.", most=fitting)
        raise Invalid({"password": problem})


def hashed(password: str) -> str:
    check_length(password)
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt()).decode()


def is_correct(password: str, stored: str | None) -> bool:
    given = password.encode()[:MAX_BYTES]
    with suppress(ValueError):
        return bcrypt.checkpw(given, (stored or "").encode())
    bcrypt.hashpw(given, _DECOY)
    return False
