"""Recall and latency of retrieval on Python's tutorial and FAQ: python -m benchmarks.retrieval

It needs Debian's package python3.11-doc.
"""

import argparse
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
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

DOCS = Path("/usr/share/doc/python3.11/html")
QUESTIONS = YAML(typ="safe").load(Path(__file__).with_name("retrieval_questions.yaml"))
HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2)}


def is_recalled(index, case):
    *earlier, question, anchors = case
    hits = search(index, question, earlier=earlier).hits
    return any(hit.chunk.link[1:] in anchors.split() for hit in hits)


def report_quality(index, half):
    for kind, cases in QUESTIONS.items():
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

    questions = [question for question, _ in QUESTIONS["standalone"]] * 2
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
    options = parser.parse_args()
    print(machine())
    chunks = read_chunks(find_documents([DOCS / "tutorial", DOCS / "faq"]))
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for name, model in MODELS.items():
            if not (file := folder / f"{name}.db").exists():
                write_index(file, vectors_of(chunks, model).items(), model)
            print(f"{name}, {len(chunks)} chunks")
            with closing(Index(file)) as index:
                for half in options.halves:
                    report_quality(index, half)
        with closing(Index(folder / "english.db")) as index:
            for size in options.sizes:
                write_index(large := Path(temporary, "large.db"), padded(index, size))
                with closing(Index(large)) as filled:
                    report_latency(filled, size)


if __name__ == "__main__":
    main()
