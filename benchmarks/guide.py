"""A newcomer's questions to Guide: python -m benchmarks.guide

Start `botworker up --local-model` first. All questions are asked in one conversation.
"""

import statistics
import subprocess
import time
from pathlib import Path

import yaml

from tests.support.processes import BOTWORKER

QUESTIONS = Path(__file__).with_name("guide_questions.yaml")


def holds_any(text, phrases):
    return any(phrase.lower() in " ".join(text.lower().split()) for phrase in phrases)


def ask(questions):
    seconds, linked, answered = [], 0, 0
    for question, labels in questions.items():
        started = time.monotonic()
        command = [BOTWORKER, "chat", "--bot", "guide", question]
        reply = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds.append(time.monotonic() - started)
        answer, _, sources = reply.partition("Sources:")
        linked += (link := holds_any(sources, [f"/{section}" for section in labels["sections"]]))
        answered += (says := holds_any(answer, labels["says"]))
        print(f"=== {question} ({seconds[-1]:.1f} s, link: {link}, answer: {says})\n{reply}")
    return (
        f"of {len(questions)}, {linked} linked and {answered} answered rightly,"
        f" in a median of {statistics.median(seconds):.1f} s and {max(seconds):.1f} s at most"
    )


def main():
    results = {name: ask(group) for name, group in yaml.safe_load(QUESTIONS.read_text()).items()}
    for name, result in results.items():
        print(f"{name}: {result}")


if __name__ == "__main__":
    main()
