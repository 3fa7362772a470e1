"""Keeping a site's secrets out of its files. Each is written as a variable.

On the site that has the secret, its variable need not be set.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, text

from botworker.bots.masking import MASK, split_secrets
from botworker.operations.site.shapes import Document
from botworker.operations.site.variables import NAME, leaves
from config.settings import secret_values

PREFIX = "SITE_"

_CONFIGS = ("activities", "middleware", "sources")


def mask_key(db: Connection) -> str:
    return str(db.scalar(text("SELECT mask_key FROM botworker.installation")))


def with_masks(document: Document, key: str) -> tuple[Document, dict[str, Any]]:
    configs = {name: document[name] for name in _CONFIGS if name in document}
    shown, secrets = split_secrets(configs, key)
    # The `git` of ssh://git@host is no secret, and a source can have no other login.
    for before, after in zip(configs.get("sources", ()), shown.get("sources", ()), strict=True):
        if before["location"].startswith("ssh://"):
            after["location"] = before["location"]
    return document | shown, secrets


@dataclass(frozen=True)
class Secrets:
    """Those of one bot or base."""

    masked: Document
    names: dict[str, str]
    """The variable for each mask."""
    values: dict[str, Any]
    """The secret for each variable."""

    @classmethod
    def of(cls, owner: str, document: Document, key: str) -> Self:
        masked, secrets = with_masks(document, key)
        plain: dict[str, str] = {}
        for path, value in leaves(masked).items():
            for found in MASK.finditer(value) if isinstance(value, str) else ():
                if found[0] in secrets:
                    what = _purpose(value[: found.start()], path)
                    name = re.sub("[^A-Z0-9]+", "_", f"{PREFIX}{owner}_{what}".upper())
                    plain.setdefault(found[0], name)
        # Namesakes differ by their mask's tag. Numbers would change hands when a step is moved.
        counts = Counter(plain.values())
        tagged = {mask: f"{name}_{mask.lstrip('*').upper()}" for mask, name in plain.items()}
        names = {mask: tagged[mask] if counts[name] > 1 else name for mask, name in plain.items()}
        both = (*tagged.items(), *names.items())
        return cls(masked, names, {name: secrets[mask] for mask, name in both})


def _purpose(before: str, path: tuple[str | int, ...]) -> str:
    if url := re.search(r"://(?:[^/?#\s]*@)?([^/?#:\s]+)\S*[?&]([\w.-]+)=$", before):
        return f"{url[1]}_{url[2]}"
    key = next(part for part in reversed(path) if isinstance(part, str))
    return f"{key}_login" if before.endswith("://") else key


def keys_of_the_process() -> dict[str, str]:
    """The variable of each key that this process has, in case one was pasted into a prompt."""
    named = ((value.strip(), name) for name, value in sorted(os.environ.items()))
    known = secret_values()
    return {value: name for value, name in named if value in known and re.fullmatch(NAME, name)}
