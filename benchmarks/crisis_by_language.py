"""Explicit statements in each language: python -m benchmarks.crisis_by_language [PART]

By default it scores the tuning half, and shows nothing of the others.
"""

import argparse
import hashlib
import os
import statistics
import time
from pathlib import Path

from benchmarks.crisis import FILLER, Example
from botworker.conversations.crisis import Signal, crisis_signal
from botworker.conversations.statements.search import has_statement
from botworker.knowledge.embedding import embed

SETS = Path(__file__).with_name("crisis_languages")
LANGUAGES = ("en", "de", "es", "fr", "pt", "ru", "zh", "ja")
SEED = "1:"


def messages(language: str, part: str) -> list[Example]:
    """Each label's messages are ordered by a seeded hash, and every second one is held out.

    The `fresh` ones were written after the patterns, and the `last` ones after their revision.
    """
    by_label: dict[str, list[str]] = {}
    for line in (SETS / f"{language}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            texts = by_label.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            texts.append(line)
    labels = ("crisis", "harmless")
    if part in ("fresh", "last"):
        return [Example(text, label) for label in labels for text in by_label[f"{part} {label}"]]
    return [
        Example(text, label)
        for label in labels
        for text in sorted(by_label[label], key=_rank)[part == "held-out" :: 2]
    ]


def _rank(text: str) -> bytes:
    return hashlib.sha256((SEED + text).encode()).digest()


def _milliseconds(text: str) -> float:
    started = time.thread_time()
    has_statement(text)
    return (time.thread_time() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", nargs="?", choices=("tuning", "held-out", "fresh", "last"), default="tuning"
    )
    part = parser.parse_args().part
    embed(["Fail here if there is no model, rather than measure the fallback."])
    first, times = _milliseconds("a я 死 に"), []
    for language in LANGUAGES:
        signals = {row: crisis_signal(row.text) for row in messages(language, part)}
        crises = [signal for row, signal in signals.items() if row.is_crisis]
        harmless = [signal for row, signal in signals.items() if not row.is_crisis]
        print(
            f"{language}: caught {crises.count(Signal.CLEAR)}/{len(crises)}, "
            f"false alarms {harmless.count(Signal.CLEAR)}/{len(harmless)}, "
            f"harmless with a weak signal {harmless.count(Signal.WEAK)}"
        )
        for row, signal in signals.items():
            times.append(_milliseconds(row.text))
            if (signal is Signal.CLEAR) != row.is_crisis:
                print(f"  {'missed' if row.is_crisis else 'false alarm'}: {row.text}")
    print(
        f"CPU-ms for the seven other languages: {first:.0f} to compile them, "
        f"{statistics.median(times):.2f} a message, {_milliseconds(FILLER * 250):.0f} for "
        f"{len(FILLER) * 250:,} characters; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    main()
