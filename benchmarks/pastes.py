"""A worker's memory when a crowd pastes long texts: python -m benchmarks.pastes"""

import time
from pathlib import Path

import psutil

from benchmarks.stack import machine, migrated_site

MEMBERS = 300
CHARACTERS = 4000
MANUAL = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
QUESTION = "How is a reply kept from being lost?"


def resident_mib(worker, field):
    """`VmRSS` is now, and `VmHWM` the peak, which the kernel keeps."""
    sizes = []
    for process in (worker, *worker.children(recursive=True)):
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        sizes += [int(line.split()[1]) // 1024 for line in lines if line.startswith(field)]
    return max(sizes)


def main():
    print(machine())
    with migrated_site(keep_calls=False) as (site, _, _):
        (site.folder / "manual.md").write_text(MANUAL)
        site.cli("knowledge", "create", "manual")
        site.cli("knowledge", "upload", "manual", "manual.md")
        site.cli("knowledge", "refresh", "manual")
        # As many arenas as glibc allows itself on a host with 32 cores, which is the worst case.
        _, process = site.start("listener", "worker", MALLOC_ARENA_MAX="256")
        worker = psutil.Process(process.pid)
        bot, other = site.bot(knowledge="manual"), site.bot(knowledge="manual")
        members = [site.user() for _ in range(MEMBERS)]
        site.ask(site.user(), other, QUESTION)
        before, started = resident_mib(worker, "VmRSS"), time.monotonic()

        for number, member in enumerate(members):
            site.send(member, bot, MANUAL[number * 10 :][:CHARACTERS])
        asked = time.monotonic()
        site.ask(site.user(), other, QUESTION)
        waited = time.monotonic() - asked
        site.finished(bot, MEMBERS, timeout=600)

        assert len(site.replies(bot)) == len(site.ledger(bot)) == MEMBERS
        print(
            f"{MEMBERS} pastes were answered in {time.monotonic() - started:.0f} s, and a question"
            f" to another bot in {waited:.1f} s. The worker had {before} MiB before,"
            f" {resident_mib(worker, 'VmHWM')} at the peak"
            f" and {resident_mib(worker, 'VmRSS')} after."
        )


if __name__ == "__main__":
    main()
