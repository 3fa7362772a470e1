"""The folder in which one installation keeps its data, secrets and run-time files."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    path: Path

    def folder(self, name: str) -> Path:
        """A sub-folder that is closed to other users, created on first use."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def secret_file(self, name: str) -> Path:
        """A file with a random secret that stays the same for the life of this home."""
        from filelock import FileLock  # Slow to import, and most commands read no secret.

        file = self.folder("secrets") / name
        with FileLock(self.folder("run") / "secrets.lock"):
            if not file.exists():
                write_private(file, secrets.token_urlsafe(24) + "\n")
        return file

    def secret(self, name: str) -> str:
        return self.secret_file(name).read_text().strip()

    @property
    def addresses_file(self) -> Path:
        return self.path / "run" / "addresses.json"

    def addresses(self) -> dict[str, str]:
        """What `botworker up` has announced, by variable name, for other terminals to find."""
        try:
            announced: dict[str, str] = json.loads(self.addresses_file.read_text())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return {}
        return announced

    def announce(self, addresses: dict[str, str]) -> None:
        self.folder("run")
        write_private(self.addresses_file, json.dumps(addresses))


def write_private(file: Path, content: str) -> None:
    """Replace a file in one step, with a copy that only its owner can read."""
    draft = file.with_name(file.name + ".draft")
    draft.touch(mode=0o600)
    draft.write_text(content)
    draft.replace(file)
