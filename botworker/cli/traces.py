"""A turn's trace, for reading."""

from decimal import Decimal
from typing import Any

from botworker.cli.output import console, print_fields, print_table, say


def print_trace(trace: dict[str, Any]) -> None:
    if steps := trace.get("steps"):
        console.print()
        print_table(("Step", "Result", "ms", "Changed", "Notes"), map(_step_row, steps))
    if prompt := trace.get("prompt"):
        system = [{"role": "system", "content": prompt["system"]}] if prompt["system"] else []
        for message in [*system, *prompt["messages"]]:
            console.print(f"\n[{message['role']}]", style="bold cyan")
            say(message["content"])
    summary: dict[str, object] = {}
    if "model" in trace:
        summary = {"Model": trace["model"], "Worst case": Decimal(str(trace["worst_case_usd"]))}
    if trace.get("reply"):
        summary["Would reply"] = trace["reply"]
    if summary:
        console.print()
        print_fields(summary)


def _step_row(step: dict[str, Any]) -> tuple[object, ...]:
    changes = "\n".join(f"{name} {size:+,} bytes" for name, size in step["changes"].items())
    return step["name"], step["result"], step["ms"], changes, "\n".join(step["notes"])
