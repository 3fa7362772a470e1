"""Tools for the tests. Each run leaves a line in a file, where a test can count it."""

import json
import time
from pathlib import Path

from pydantic import BaseModel

from botworker import Tool, ToolError


class Note(Tool):
    description = "Write a line into a file."

    class Arguments(BaseModel):
        file: Path
        until_lines: int = 0
        """It returns only once the file has this many."""
        result: str = "noted"
        seconds: float = 0

    def run(self, arguments, context):
        facts = {key: getattr(context, key) for key in ("person", "username", "idempotency_key")}
        with arguments.file.open("a") as lines:
            lines.write(json.dumps(facts | {"result": arguments.result[:100]}) + "\n")
        while len(lines_in(arguments.file)) < arguments.until_lines:
            time.sleep(0.01)
        time.sleep(arguments.seconds)
        if arguments.result == "refuse":
            raise ToolError("Out of ink.")
        if arguments.result == "raise":
            raise RuntimeError("password hunter2")
        if arguments.result == "time out":
            raise TimeoutError
        return arguments.result


class Wipe(Note):
    admins_only = True


def lines_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


NOTE, WIPE = f"{__name__}:Note", f"{__name__}:Wipe"
