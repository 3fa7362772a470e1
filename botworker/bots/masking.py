"""Hiding the secrets in a bot's configs, and putting them back on a save.

A mask ends in a tag that says which secret it stands for, so that it can move with its step. The
tag is keyed with the installation's `mask_key`, and so gives no way to test guesses at the secret.
"""

import hmac
import json
import re
from collections.abc import Callable
from typing import Any

from botworker.core.errors import Invalid

STARS = "*" * 8

_INTERNAL = ("mask_key", "system_tokens", "inherited_at", "is_named_like_a_member")
MASK = re.compile(r"\*{8}[0-9a-f]{8}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SECRET_WORD = re.compile(
    r"(api|access|private|secret|auth)?keys?|.*(token|secret|password|passphrase|credential)s?"
    r"|pass|passwd|pwd|auth|authorization|cookie|sig|signature"
)
_URL = re.compile(r"://\S+")
_LOGIN = re.compile(r"(?<=://)[^/?#]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^&#]+)")

Hide = Callable[[Any], str]


def masked(bot: dict[str, Any]) -> dict[str, Any]:
    shown = bot | split_secrets(_configs(bot), bot["mask_key"])[0]
    return {key: value for key, value in shown.items() if key not in _INTERNAL}


def unmasked(fields: dict[str, Any], saved: dict[str, Any] | None) -> dict[str, Any]:
    """A bot's fields, with each mask replaced by its secret from the `saved` bot."""
    secrets = split_secrets(_configs(saved), saved["mask_key"])[1] if saved else {}
    return fields | {key: _restore(value, secrets, key) for key, value in _configs(fields).items()}


def _configs(bot: dict[str, Any]) -> dict[str, Any]:
    return {key: bot[key] for key in ("activities", "middleware") if key in bot}


def split_secrets(config: Any, key: str) -> tuple[Any, dict[str, Any]]:
    """The config with masks, and the secret behind each mask."""
    secrets: dict[str, Any] = {}

    def hide(secret: Any) -> str:
        mask = STARS + hmac.digest(key.encode(), json.dumps(secret).encode(), "sha256").hex()[:8]
        secrets[mask] = secret
        return mask

    return _hide(config, hide), secrets


def scrubbed(text: str, config: Any) -> str:
    """For a message that may quote a config."""
    for secret in sorted(map(str, split_secrets(config, "")[1].values()), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", STARS, text)
    return text


def _hide(value: Any, hide: Hide, under: str = "") -> Any:
    """`under` is the name of the secret that the value is part of, if any."""
    if isinstance(value, dict):
        return {k: _hide(item, hide, k if _is_secret(k) else under) for k, item in value.items()}
    if isinstance(value, list):
        return [_hide(item, hide, under) for item in value]
    if isinstance(value, str) and value:
        return hide(value) if under else _URL.sub(lambda url: _hide_in_url(url[0], hide), value)
    # A number is a secret as a password or key, but not as `max_tokens` or `max_keys`.
    is_secret = type(value) is int and re.search("(?i)pass|secret|key$", under)
    return hide(value) if is_secret else value


def _hide_in_url(url: str, hide: Hide) -> str:
    url = _LOGIN.sub(lambda login: hide(login[0]), url)
    return _PARAMETER.sub(lambda p: f"{p[1]}={hide(p[2])}" if _is_secret(p[1]) else p[0], url)


def _is_secret(name: str) -> bool:
    # Not a slash command, and not the name of the variable that holds a secret.
    if name.startswith(("/", "!")) or name.endswith("_env"):
        return False
    return any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORD.findall(name))


def _restore(value: Any, secrets: dict[str, Any], path: str) -> Any:
    if isinstance(value, dict):
        return {key: _restore(item, secrets, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_restore(item, secrets, f"{path}.{index}") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    if any(mask not in secrets for mask in MASK.findall(value)):
        raise Invalid({path: "this mask stands for no secret that the bot has; write the secret"})
    return secrets[value] if value in secrets else MASK.sub(lambda m: str(secrets[m[0]]), value)
