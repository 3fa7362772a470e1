"""Explicit statements in each language: python -m benchmarks.crisis_by_language [--held-out]

By default it scores the messages that the patterns are fitted to, and shows nothing of the others.
"""

import argparse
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
HELD_OUT = SETS / "held_out.tsv"


def messages(language: str, *, held_out: bool) -> list[Example]:
    if held_out:
        rows = (line.split("\t", 2) for line in _lines(HELD_OUT))
        return [Example(text, label) for code, label, text in rows if code == language]
    found, label = [], ""
    for line in _lines(SETS / f"{language}.txt"):
        if line.startswith("["):
            label = line.strip("[]")
        else:
            found.append(Example(line, label))
    return found


def _lines(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _milliseconds(text: str) -> float:
    started = time.thread_time()
    has_statement(text)
    return (time.thread_time() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="score the held-out set")
    held_out = parser.parse_args().held_out
    embed(["Fail here if there is no model, rather than measure the fallback."])
    first, times = _milliseconds("a я 死 に"), []
    for language in LANGUAGES:
        signals = {row: crisis_signal(row.text) for row in messages(language, held_out=held_out)}
        crises = [signal for row, signal in signals.items() if row.is_crisis]
        harmless = [signal for row, signal in signals.items() if not row.is_crisis]
        print(
            f"{language}: caught {crises.count(Signal.CLEAR)}/{len(crises)}, "
            f"missed but with a weak signal {crises.count(Signal.WEAK)}, "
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
