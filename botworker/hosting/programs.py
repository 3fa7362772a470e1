"""Installing programs from conda-forge, with no conda and no root needed."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from config.settings import programs_folder


def install(name: str, packages: list[str]) -> Path:
    """Install these packages unless that is done, and return the folder of their programs."""
    prefix = programs_folder() / name
    receipt, wanted = prefix / "botworker-packages.txt", "\n".join(packages)
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.parent / f"{name}.lock"):
            if not receipt.exists() or receipt.read_text() != wanted:
                print(f"Installing {name} from conda-forge into {prefix}", file=sys.stderr)
                # In a process of its own, or `botworker up` would keep rattler's 100 MiB for good.
                command = [sys.executable, "-P", "-m", __name__, str(prefix), *packages]
                subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
                receipt.write_text(wanted)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stdout", None) or str(error)
        raise BotworkerError(f"Cannot install {name}: {explanation(cause.strip())}") from None
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _download(prefix: Path, packages: list[str]) -> None:
    import rattler  # Large, and needed only the first time.

    cache = prefix.parent / "cache"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=cache / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_download(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class.
        print(error, flush=True)
        status = 1
    # rattler's threads cannot be stopped, and at times they crash an interpreter that shuts down.
    os._exit(status)
