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
    if calls := trace.get("tools"):
        console.print()
        print_table(("Tool", "Arguments", "Status", "Result", "ms", "Cost"), map(_call_row, calls))
    summary: dict[str, object] = {}
    if "model" in trace:
        summary = {"Model": trace["model"], "Worst case": Decimal(str(trace["worst_case_usd"]))}
    if trace.get("offered_tools"):
        summary["Tools offered"] = ", ".join(trace["offered_tools"])
    for name, problem in trace.get("unavailable_tools", {}).items():
        summary[f"Without {name}"] = problem
    if trace.get("reply"):
        summary["Would reply"] = trace["reply"]
    if summary:
        console.print()
        print_fields(summary)


def _step_row(step: dict[str, Any]) -> tuple[object, ...]:
    changes = "\n".join(f"{name} {size:+,} bytes" for name, size in step["changes"].items())
    return step["name"], step["result"], step["ms"], changes, "\n".join(step["notes"])


def _call_row(call: dict[str, Any]) -> tuple[object, ...]:
    cost = None if call["cost_usd"] is None else Decimal(str(call["cost_usd"]))
    return *(call[key] for key in ("name", "arguments", "status", "result", "ms")), cost
