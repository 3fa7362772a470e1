"""Recall and latency of retrieval over our own docs: python -m benchmarks.retrieval"""

import argparse
import os
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from benchmarks.stack import machine
from botworker.knowledge import own_docs
from botworker.knowledge.build import build_index
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import DIMENSIONS
from botworker.knowledge.index import Index, write_index
from botworker.knowledge.search import search

QUESTIONS = YAML(typ="safe").load(Path(__file__).with_name("retrieval_questions.yaml"))
ANSWERABLE, OFF_TOPIC = QUESTIONS["answerable"], QUESTIONS["off_topic"]


def holds(chunks, answer):
    return any(answer in " ".join(chunk.content.split()) for chunk in chunks)


def report_quality(index):
    chunks = index.chunks().values()
    stale = [answer for answer in ANSWERABLE.values() if not holds(chunks, answer)]
    print(f"{len(chunks)} chunks. Answers that are in no chunk: {stale or 'none'}")
    for name, full_text in (("fused", True), ("vectors alone", False)):
        missed = [
            question
            for question, answer in ANSWERABLE.items()
            if not holds(
                [hit.chunk for hit in search(index, question, full_text=full_text).hits], answer
            )
        ]
        found = len(ANSWERABLE) - len(missed)
        injected = [q for q in OFF_TOPIC if search(index, q, full_text=full_text).hits]
        print(
            f"{name}: recall@4 {found}/{len(ANSWERABLE)} = {found / len(ANSWERABLE):.2f}; "
            f"off-topic with nothing injected {len(OFF_TOPIC) - len(injected)}/{len(OFF_TOPIC)}"
        )
        for question in missed + injected:
            print(f"    wrong: {question}")


def padded(index, size):
    """The real chunks, then filler: random unit vectors, and words drawn from the docs."""
    real = index.chunks()
    yield from ((chunk, index.vector(id_)) for id_, chunk in real.items())
    words = " ".join(chunk.content for chunk in real.values()).split()
    texts, vectors = random.Random(0), np.random.default_rng(0)
    for _ in range(size - len(real)):
        vector = vectors.standard_normal(DIMENSIONS, np.float32)
        content = " ".join(texts.choices(words, k=70))
        yield Chunk("filler", "", content), (vector / np.linalg.norm(vector)).tobytes()


def report_latency(index, size):
    times, cpu_times = [], []
    for question in [*ANSWERABLE, *OFF_TOPIC] * 2:
        started, cpu_started = time.perf_counter(), time.process_time()
        search(index, question)
        times.append((time.perf_counter() - started) * 1000)
        cpu_times.append((time.process_time() - cpu_started) * 1000)
    p95, cpu_p95 = (statistics.quantiles(each, n=20)[-1] for each in (times, cpu_times))
    print(
        f"{size} chunks, {index.path.stat().st_size / 1e6:.0f} MB: "
        f"median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms, "
        f"p95 of CPU time {cpu_p95:.0f} ms, load {os.getloadavg()[0]:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    sizes = parser.parse_args().sizes
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        docs, large = Path(folder, "docs.db"), Path(folder, "large.db")
        build_index(docs, own_docs.documents())
        with closing(Index(docs)) as index:
            report_quality(index)
            for size in sizes:
                write_index(large, padded(index, size))
                with closing(Index(large)) as filled:
                    report_latency(filled, size)


if __name__ == "__main__":
    main()
