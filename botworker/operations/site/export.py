"""Writing a site into a folder. What an earlier export's owner has written there is respected."""

import io
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from sqlalchemy import Connection, text

from botworker.bots.files import as_yaml, parse_documents, readable
from botworker.core.errors import BotworkerError
from botworker.knowledge.bases.store import list_bases
from botworker.operations.site import description, variables
from botworker.operations.site.folder import File, Folder, file_name_of, read_folder
from botworker.operations.site.schema import schemas
from botworker.operations.site.secrets import PREFIX, Secrets, keys_of_the_process, mask_key
from botworker.operations.site.shapes import BASES, BOTS, SCHEMAS, SITE, Document

# A shorter value could be a part of any word.
_SHORTEST_PART = 4


@dataclass
class Exported:
    written: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    left_out: Mapping[str, int] = field(default_factory=dict)


def export(db: Connection, path: Path) -> Exported:
    """Call it first in a transaction, so that all files show the same moment."""
    db.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
    old, site, key = _earlier(path), description.describe(db), mask_key(db)
    done = Exported(left_out=+site.left_out)
    bots, bases = (old.bots, old.bases) if old else ({}, {})
    texts: dict[Path, str] = {}

    def add(owner: str, document: Document, file: File | None, new: Path, schema: str) -> None:
        written = _as_written(document, Secrets.of(owner, document, key), file)
        for value in variables.leaves(written).values():
            done.variables.update(variables.names_in(value))
        texts[file.path if file else new] = _as_text(written, file, schema)

    add("", site.site, old.site if old else None, path / SITE, f"{SCHEMAS}/site.json")
    for name, bot in site.bots.items():
        new = path / BOTS / f"{file_name_of(name)}.yaml"
        add(name, bot, bots.get(name), new, f"../{SCHEMAS}/bot.json")
    for name, base in site.bases.items():
        new = path / BASES / f"{name}.yaml"
        add(f"base_{name}", base, bases.get(name), new, f"../{SCHEMAS}/base.json")
    for name, schema in schemas().items():
        texts[path / SCHEMAS / f"{name}.json"] = json.dumps(schema, indent=1) + "\n"

    for file, content in texts.items():
        _write(file, content.encode(), done, is_text=True)
    kept = set(texts)
    for stored in list_bases(db):
        for name in description.upload_digests(db, stored):
            file = path / BASES / stored.name / file_name_of(name)
            file = old.uploads.get(stored.name, {}).get(name, file) if old else file
            _write(file, description.upload_content(db, stored, name), done)
            kept.add(file)
    if old:
        _remove_others(old, kept, done)
    return done


def _earlier(path: Path) -> Folder | None:
    if (path / SITE).exists():
        return read_folder(path)
    for taken in (path / name for name in (BOTS, BASES)):
        if taken.is_dir() and any(taken.iterdir()):
            raise BotworkerError(f"{taken} is not from an export. Choose another folder.")
    return None


def _as_written(document: Document, secrets: Secrets, file: File | None) -> Document:
    """With variables for the secrets, and wherever the earlier file had one for that value."""
    values, keys = secrets.values | dict(os.environ), keys_of_the_process()
    earlier, shown = variables.leaves(file.document if file else {}), secrets.masked
    templates: dict[variables.Path, list[str]] = {}
    for path, written in earlier.items():
        for name in variables.names_in(written):
            if name not in values and not name.startswith(PREFIX):
                assert file
                raise BotworkerError(f"{file.path} uses ${{{name}}}. Set it, so that it can stay.")
            templates.setdefault(_anywhere_in_list(path), []).append(written)
    real = variables.leaves(document)

    def write(masked: Any, path: variables.Path) -> Any:
        value, nearby = real[path], templates.get(_anywhere_in_list(path), [])
        is_secret = masked != value or any(key in str(value) for key in keys)
        for written in [earlier[path], *nearby] if path in earlier else nearby:
            if variables.stands_for(written, value, values) and not (
                is_secret and _shows_any(written, [*secrets.values.values(), *keys])
            ):
                return written
        if not isinstance(masked, str):
            return masked
        used = (name for written in nearby for name in variables.names_in(written))
        parts = {str(values[n]): n for n in used if len(str(values.get(n, ""))) >= _SHORTEST_PART}
        return variables.as_template(masked, parts | keys | secrets.names)

    result: Document = variables.mapped(shown, write)
    return result


def _shows_any(written: Any, secrets: list[Any]) -> bool:
    return any(str(secret) in str(written) for secret in secrets)


def _anywhere_in_list(path: variables.Path) -> variables.Path:
    return tuple(part for part in path if isinstance(part, str))


def _as_text(document: Document, file: File | None, schema: str) -> str:
    if file and (edited := _edited(file, document)) is not None:
        return edited
    return f"# yaml-language-server: $schema={schema}\n{as_yaml([document])}"


def _edited(file: File, document: Document) -> str | None:
    """The file with its comments and its order. None if an edit in place would not come out right.

    That happens with anchors, where one change shows in several places.
    """
    wanted = parse_documents(as_yaml([document]), "")
    if wanted == [file.document]:
        return file.text
    yaml, output = YAML(), io.StringIO()
    yaml.width, yaml.preserve_quotes = 10_000, True
    with suppress(YAMLError, BotworkerError, KeyError):
        yaml.dump(_merged(yaml.load(file.text), file.document, wanted[0]), output)
        if parse_documents(output.getvalue(), "") == wanted:
            return output.getvalue()
    return None


def _merged(node: Any, old: Any, new: Any) -> Any:
    if old == new:
        return node
    if all(isinstance(one, dict) for one in (node, old, new)):
        for key in old.keys() - new.keys():
            del node[key]
        for key, value in new.items():
            node[key] = _merged(node[key], old[key], value) if key in old else readable(value)
        return node
    if all(isinstance(one, list) for one in (node, old, new)):
        for index, (was, value) in enumerate(zip(old, new, strict=False)):
            node[index] = _merged(node[index], was, value)
        del node[len(new) :]
        node.extend(readable(new[len(old) :]))
        return node
    return readable(new)


def _write(file: Path, content: bytes, done: Exported, *, is_text: bool = False) -> None:
    with suppress(FileNotFoundError):
        found = file.read_bytes()
        plain = found.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        if content == (plain if is_text else found):
            return
    file.parent.mkdir(parents=True, exist_ok=True)
    (partial := file.with_name(".partial")).unlink(missing_ok=True)
    partial.write_bytes(content)
    partial.replace(file)
    done.written.append(file)


def _remove_others(old: Folder, kept: set[Path], done: Exported) -> None:
    ours = [file.path for file in (*old.bots.values(), *old.bases.values())]
    ours += [path for uploads in old.uploads.values() for path in uploads.values()]
    for path in (path for path in ours if path not in kept):
        path.unlink()
        done.removed.append(path)
    for folder in (old.path / BASES).glob("*/"):
        with suppress(OSError):  # It is not empty.
            folder.rmdir()
