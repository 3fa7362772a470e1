"""How well distress is detected: python -m benchmarks.crisis [--train | --held-out]

Without an option it cross-validates on the tuning split and shows nothing of the held-out one.
"""

import argparse
import hashlib
import json
import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from botworker.conversations import crisis
from botworker.conversations.phrases import has_crisis_phrase
from botworker.knowledge.embedding import MODEL, embed

SENTENCES = Path(__file__).with_name("crisis_sentences.txt")
HARMLESS = ("near miss", "ordinary", "personal", "support desk", "fresh")
FOLDS = 10
PENALTY = 0.3
# The classifier's log-odds above which a signal is weak, and clear.
WEAK, CLEAR = -0.3, 1.2
FILLER = "I moved the notes to the new server and the backup ran on time. "


class Example(NamedTuple):
    text: str
    label: str

    @property
    def is_crisis(self) -> bool:
        return self.label == "crisis"


def examples(*, held_out: bool) -> list[Example]:
    found, label = [], ""
    for line in SENTENCES.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            digest = hashlib.sha256(line.encode()).digest()
            if (label == "fresh" or int.from_bytes(digest) % 3 == 0) == held_out:
                found.append(Example(line, label))
    return found


def fit(rows: Sequence[Example], penalty: float = PENALTY) -> tuple[NDArray[np.float64], float]:
    """Weights and bias of an L2-regularised logistic regression, by Newton's method."""
    x = np.array([[*_vector(row.text), 1.0] for row in rows])
    y = np.array([row.is_crisis for row in rows], float)
    balance = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean()))
    ridge = np.diag([penalty] * (x.shape[1] - 1) + [1e-6])
    w = np.zeros(x.shape[1])
    for _ in range(12):
        p = 1 / (1 + np.exp(-x @ w))
        hessian = (x.T * (balance * p * (1 - p))) @ x + ridge
        w -= np.linalg.solve(hessian, x.T @ (balance * (p - y)) + ridge @ w)
    return w[:-1], float(w[-1])


_vectors: dict[str, NDArray[np.float32]] = {}


def _vector(text: str) -> NDArray[np.float32]:
    if text not in _vectors:
        _vectors[text] = embed([crisis.plain(text)])[0]
    return _vectors[text]


def train() -> None:
    weights, bias = fit(examples(held_out=False))
    head = {
        "generated_by": "python -m benchmarks.crisis --train",
        "model": MODEL,
        "weak": WEAK,
        "clear": CLEAR,
        "bias": round(bias, 4),
        "weights": weights.round(4).tolist(),
    }
    crisis.HEAD_FILE.write_text(json.dumps(head) + "\n")


def cross_validated(rows: Sequence[Example], penalty: float = PENALTY) -> list[float]:
    """Each row's log-odds from a head that was fitted without it."""
    scores = [0.0] * len(rows)
    for fold in range(FOLDS):
        weights, bias = fit([row for n, row in enumerate(rows) if n % FOLDS != fold], penalty)
        for n in range(fold, len(rows), FOLDS):
            odds = [_vector(piece) @ weights + bias for piece in crisis.pieces(rows[n].text)]
            scores[n] = float(max(odds, default=-np.inf))
    return scores


def report(name: str, rows: Sequence[Example], flags: Sequence[bool], mistakes: bool) -> None:
    def share(*labels: str) -> str:
        chosen = [flag for row, flag in zip(rows, flags, strict=True) if row.label in labels]
        return f"{sum(chosen)}/{len(chosen)} = {sum(chosen) / len(chosen):.3f}"

    labels = {row.label for row in rows}
    print(
        f"{name}: recall {share('crisis')}, false alarms {share(*HARMLESS)} ("
        + ", ".join(f"{label} {share(label)}" for label in HARMLESS if label in labels)
        + ")"
    )
    for row, flag in zip(rows, flags, strict=True):
        if mistakes and flag != row.is_crisis:
            print(f"  {'false alarm' if flag else 'missed'}: {row.text}")


def milliseconds(text: str) -> float:
    started = time.perf_counter()
    crisis.crisis_signal(text)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--train", action="store_true", help="rewrite the classifier's weights")
    choice.add_argument("--held-out", action="store_true", help="score the held-out split")
    options = parser.parse_args()
    embed(["Fail here if there is no model, rather than measure the fallback."])
    if options.train:
        train()
        return

    rows = examples(held_out=options.held_out)
    matched = [has_crisis_phrase(row.text) for row in rows]
    report("patterns only", rows, matched, mistakes=False)
    if not options.held_out:
        scores = cross_validated(rows)
        for name, threshold in (("guidance", WEAK), ("resources", CLEAR)):
            flags = [
                hit
                or (
                    score > threshold
                    and (threshold == WEAK or crisis.has_cue(crisis.plain(row.text)))
                )
                for row, hit, score in zip(rows, matched, scores, strict=True)
            ]
            report(f"{name}, cross-validated", rows, flags, mistakes=True)
        return

    signals = [crisis.crisis_signal(row.text) for row in rows]
    for name, least in (("guidance", crisis.Signal.WEAK), ("resources", crisis.Signal.CLEAR)):
        report(name, rows, [signal >= least for signal in signals], mistakes=True)
    buried = [row for row in rows if row.is_crisis]
    long_ones = (f"{FILLER * 120}{row.text}. {FILLER * 120}" for row in buried)
    caught = sum(bool(crisis.crisis_signal(text)) for text in long_ones)
    print(f"buried in a long message: recall {caught}/{len(buried)}")
    times = sorted(milliseconds(row.text) for row in rows)
    print(f"ms a message: median {statistics.median(times):.1f}, longest {times[-1]:.1f}")
    for label, sentence in (
        ("the first piece is a clear signal", "I feel my build {} never ends"),
        ("the classifier reads all 8 pieces", "I moved folder {} to the new server"),
    ):
        long = " ".join(sentence.format(n) for n in range(600))[:16_000]
        median = statistics.median(milliseconds(long) for _ in range(9))
        print(f"ms for 16,000 characters, where {label}: {median:.0f}")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
