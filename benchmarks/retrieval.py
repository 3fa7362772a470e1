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
HELD_OUT = QUESTIONS["held_out"]


def holds(chunks, answer):
    return any(answer in " ".join(chunk.content.split()) for chunk in chunks)


def report_quality(index):
    chunks = index.chunks().values()
    stale = [answer for answer in (ANSWERABLE | HELD_OUT).values() if not holds(chunks, answer)]
    print(f"{len(chunks)} chunks. Answers that are in no chunk: {stale or 'none'}")
    for name, full_text in (("fused", True), ("vectors alone", False)):
        hits = {
            question: [hit.chunk for hit in search(index, question, full_text=full_text).hits]
            for question in (*ANSWERABLE, *HELD_OUT, *OFF_TOPIC)
        }
        for label, questions in (("tuning", ANSWERABLE), ("held out", HELD_OUT)):
            found = sum(holds(hits[question], answer) for question, answer in questions.items())
            print(
                f"{name}, {label}: recall@4 {found}/{len(questions)} = {found / len(questions):.2f}"
            )
        quiet = sum(not hits[question] for question in OFF_TOPIC)
        print(f"{name}, off-topic with nothing injected: {quiet}/{len(OFF_TOPIC)}")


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
