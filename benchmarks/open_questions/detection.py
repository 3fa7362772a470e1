"""How well questions are noticed: python -m benchmarks.open_questions.detection [--held-out]

It lists its mistakes only for the tuning set, so that nobody fits the patterns to the other.
"""

import sys
import time
from pathlib import Path
from typing import NamedTuple

from botworker.open_questions.detector import is_question


class Line(NamedTuple):
    text: str
    is_question: bool
    language: str


def lines_of(half):
    found, label, language = [], "", ""
    for line in Path(__file__).with_name(f"{half}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label, language = line.strip("[]").split()
        elif line and not line.startswith("#"):
            found.append(Line(line.replace("\\n", "\n"), label == "question", language))
    return found


def noticed(lines, *, questions):
    """How many of the questions, or of the other lines, are taken for one, and of how many."""
    verdicts = [is_question(one.text) for one in lines if one.is_question == questions]
    return sum(verdicts), len(verdicts)


def main():
    is_held_out = "--held-out" in sys.argv
    lines = lines_of("held_out" if is_held_out else "tuning")
    for language in [*dict.fromkeys(one.language for one in lines), "all"]:
        some = [one for one in lines if language in (one.language, "all")]
        (hits, asked), (false, rest) = (noticed(some, questions=kind) for kind in (True, False))
        print(
            f"{language:4}{hits:3} of {asked:3} questions ({hits / asked:4.0%}),"
            f" {false:2} of {rest:3} other lines ({false / rest:.1%})"
        )
    started = time.process_time()
    mistakes = [one for one in lines if is_question(one.text) != one.is_question]
    print(f"{(time.process_time() - started) / len(lines) * 1e6:.0f} µs of CPU a line")
    for one in [] if is_held_out else mistakes:
        print("missed:" if one.is_question else "false: ", one.text)


if __name__ == "__main__":
    main()
