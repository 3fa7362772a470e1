"""An MCP server that can misbehave. With a port as its argument, it serves streamable HTTP."""

import os
import signal
import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("odd")


@server.tool()
def pid() -> int:
    """The server's process id."""
    return os.getpid()


@server.tool()
def environment() -> str:
    """Its variables."""
    return " ".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def authorization(context: Context) -> str:
    """The length of the header that it was called with."""
    return str(len(context.request_context.request.headers["authorization"]))


@server.tool()
async def work(file: str, seconds: float) -> str:
    """Keep the whole server busy, as blocking code in a coroutine does, and leave a line."""
    time.sleep(seconds)
    with Path(file).open("a") as lines:
        lines.write("{}\n")
    return "worked"


@server.tool()
def die() -> str:
    """End without an answer."""
    os._exit(1)


@server.tool()
def freeze() -> str:
    """Stop for good."""
    os.kill(os.getpid(), signal.SIGSTOP)
    return "thawed"


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
