"""Recall and latency of retrieval on two real manuals: python -m benchmarks.retrieval

It reads Python's tutorial and FAQ and restic's manual, from Debian's python3.11-doc and restic.
"""

import argparse
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from benchmarks.stack import machine
from botworker.knowledge.build import vectors_of
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.documents import find_documents, read_chunks
from botworker.knowledge.embedding import DIMENSIONS, MODELS
from botworker.knowledge.index import Index, write_index
from botworker.knowledge.search import search

PYTHON, COLLOQUIAL = (
    YAML(typ="safe").load(Path(__file__).with_name(f"retrieval_{name}.yaml"))
    for name in ("questions", "colloquial")
)
OFF_TOPIC = {"off_topic": PYTHON["off_topic"] + COLLOQUIAL["off_topic"]}
MANUALS = {
    "python": (("python3.11/html/tutorial", "python3.11/html/faq"), PYTHON | OFF_TOPIC),
    "restic": (("restic/html/0[2-8]*.html", "restic/html/faq.html"), COLLOQUIAL | OFF_TOPIC),
}
HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2)}


def is_recalled(index, case):
    *earlier, question, anchors = case
    hits = search(index, question, earlier=earlier).hits
    return any(hit.chunk.link[1:] in anchors.split() for hit in hits)


def report_quality(index, questions, half):
    for kind, cases in questions.items():
        cases = cases[HALVES[half]]
        if kind == "off_topic":
            count, what = sum(bool(search(index, case).hits) for case in cases), "drew passages"
        else:
            count, what = sum(is_recalled(index, case) for case in cases), "recalled in 4"
        print(f"  {half}, {kind}: {count}/{len(cases)} = {count / len(cases):.2f} {what}")


def padded(index, size):
    """The real chunks, then filler: random unit vectors, and words drawn from the docs."""
    real = index.chunks()
    yield from ((chunk, index.vectors(id_)) for id_, chunk in real.items())
    words = " ".join(chunk.content for chunk in real.values()).split()
    texts, vectors = random.Random(0), np.random.default_rng(0)
    for _ in range(size - len(real)):
        vector = vectors.standard_normal(DIMENSIONS, np.float32)
        content = " ".join(texts.choices(words, k=70))
        yield Chunk("filler", "", content), (vector / np.linalg.norm(vector)).tobytes()


def report_latency(index, size):
    def timed(question):
        started = time.perf_counter()
        search(index, question)
        return (time.perf_counter() - started) * 1000

    questions = [question for question, _ in PYTHON["standalone"]] * 2
    first = timed(questions[0])
    times, started = [timed(question) for question in questions], time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(timed, questions))
    gain = sum(times) / 1000 / (time.perf_counter() - started)
    print(
        f"{size} chunks: first {first:.0f} ms, median {statistics.median(times):.0f} ms, "
        f"p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms; two threads are {gain:.1f}x as fast"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--halves", nargs="*", choices=HALVES, default=list(HALVES))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the indexes")
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--docs", type=Path, default=Path("/usr/share/doc"))
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for name, (manual, (patterns, questions)) in product(options.models, MANUALS.items()):
            if not (file := folder / f"{manual}.{name}.db").exists():
                places = [place for pattern in patterns for place in options.docs.glob(pattern)]
                chunks = read_chunks(find_documents(places))
                write_index(file, vectors_of(chunks, MODELS[name]).items(), MODELS[name])
            with closing(Index(file)) as index:
                print(f"{manual}, {name}, {len(index.chunks())} chunks")
                for half in options.halves:
                    report_quality(index, questions, half)
        with closing(Index(folder / "python.english.db")) as index:
            for size in options.sizes:
                write_index(large := Path(temporary, "large.db"), padded(index, size))
                with closing(Index(large)) as filled:
                    report_latency(filled, size)


if __name__ == "__main__":
    main()
