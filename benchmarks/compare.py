"""This checkout beside another, in one run: python -m benchmarks.compare FOLDER

The other checkout needs its own .venv, with the packages for testing. Each round measures one
checkout and then the other, so that a machine whose speed drifts treats both alike.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.previews import worker_cpu_ms
from benchmarks.speed import burst, idle_latencies
from benchmarks.stack import machine, running_stack
from tests.support.processes import BOTWORKER

HERE = Path(__file__).resolve()


def plain(stack):
    for label, seconds in (("a 1 s model", 1), ("an instant model", 0)):
        rate, cpu = burst(stack, seconds)
        yield f"CPU-ms per reply from {label}", sum(cpu.values())
        for process in ("worker", "postgres", "listener"):
            yield f"  {process}, with {label}", cpu[process]
        yield f"Replies a second from {label}", rate


def idle(stack):
    yield "Idle median in ms", statistics.median(idle_latencies(stack.site))


def memory(stack):
    yield "Memory of `up` in MiB", stack.memory_mib().total()


def streams(stack):
    whole, streamed = (worker_cpu_ms(stack, stream=one, at_once=100) for one in (False, True))
    yield "Extra CPU-ms of a streamed reply, 100 at once", streamed - whole


def command(stack):
    def cpu_ms():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.check_output([BOTWORKER, "bots", "list"], env=os.environ | stack.site.env)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (sum(after[:2]) - sum(before[:2])) * 1000

    yield "CPU-ms of `botworker bots list`", statistics.median(cpu_ms() for _ in range(5))


MEASURES = {one.__name__: one for one in (plain, idle, memory, streams, command)}


def measure_here(names):
    with running_stack() as stack:
        burst(stack, 0)  # Starts the threads and opens the connections.
        return {label: value for name in names for label, value in MEASURES[name](stack)}


def measure_in(folder, names):
    """Runs this file on that checkout's own code, and its own way of setting up a site."""
    program = f"import runpy; print(runpy.run_path({str(HERE)!r})['as_json']({names!r}))"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    output = subprocess.check_output(
        [folder / ".venv/bin/python", "-c", program], cwd=folder, env=env, text=True
    )
    return json.loads(output.splitlines()[-1])


def as_json(names):
    return json.dumps(measure_here(names))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other checkout")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(machine())
    theirs, ours = [], []
    for number in range(1, arguments.rounds + 1):
        theirs.append(measure_in(arguments.other.resolve(), arguments.only))
        ours.append(measure_in(HERE.parents[1], arguments.only))
        print(f"Round {number} is done.", file=sys.stderr)
    for label in ours[0]:
        old, new = (statistics.median(run[label] for run in runs) for runs in (theirs, ours))
        print(f"{label:50} {old:8.1f} there {new:8.1f} here  ratio {new / old:.2f}")


if __name__ == "__main__":
    main()
