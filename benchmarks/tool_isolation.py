"""A Python tool that hangs, and a busy MCP server: python -m benchmarks.tool_isolation"""

import json
import sys
import time
from collections import Counter

import psutil

from benchmarks.stack import machine, migrated_site
from tests.support.provider import Say, use
from tests.tools import odd_server
from tests.tools.custom_tools import NOTE, lines_in

HUNG_MEMBERS, BUSY_MEMBERS = 300, 100


def bot_calling(site, grant, tool, **arguments):
    bot = site.bot(tools=[{"name": grant, "approval": "none"}], weekly_budget_usd=1000)
    bot.model.always(lambda call: Say("Done.") if call.results else use(tool, **arguments))
    return bot


def crowd(site, bot, members, other):
    """Many members ask one bot at once. Meanwhile, and afterwards, somebody asks the other."""
    users, waits = [site.user() for _ in range(members)], []
    began = time.monotonic()
    for user in users:
        site.send(user, bot, "go")
    is_over = False
    while not is_over:
        time.sleep(5)
        is_over = sum(turn.state == "done" for turn in site.turns(bot)) == members
        turn = site.ask(site.user(), other, "go")
        waits.append((turn.finished_at - turn.created_at).total_seconds())
    print(f"  {members} members in {time.monotonic() - began:.0f} s: {outcomes(site, bot)}")
    print(f"  Another bot with the same tool: {outcomes(site, other)},", end=" ")
    print(f"its waits in s: {' '.join(f'{wait:.1f}' for wait in waits)}")


def outcomes(site, bot):
    query = """SELECT trace FROM botworker.traces JOIN botworker.turns t ON t.id = turn_id
        WHERE t.bot_id = %s"""
    calls = (call for row in site.sql(query, bot.id) for call in row.trace.get("tools", ()))
    return dict(Counter(call["status"] for call in calls))


def hanging_tool(site):
    print("A Python tool that hangs for one bot")
    file = site.folder / "hung"
    bot = bot_calling(site, NOTE, "Note", file=str(file), seconds=3600)
    crowd(site, bot, HUNG_MEMBERS, bot_calling(site, NOTE, "Note", file="/dev/null"))
    print(f"  Stuck threads: {len(lines_in(file))}")


def serial_server(site):
    print("An MCP server that takes one call at a time, for 1 s each")
    file = site.folder / "served"
    other = bot_calling(site, "odd", "odd__pid")
    site.ask(site.user(), other, "go")
    server = psutil.Process(int(other.model.calls[-1].results[0]))
    bot = bot_calling(site, "odd", "odd__work", file=str(file), seconds=1)
    crowd(site, bot, BUSY_MEMBERS, other)
    print(f"  The server ran {len(lines_in(file))} calls, and survived: {server.is_running()}")


def main():
    print(machine())
    with migrated_site() as (site, _, _):
        servers = {"odd": {"command": sys.executable, "args": [odd_server.__file__]}}
        (site.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        site.start("listener", "worker")
        hanging_tool(site)
        serial_server(site)
        for row in site.sql("SELECT message FROM botworker.incidents WHERE scope ^@ 'process:'"):
            print(f"Alert: {row.message}")


if __name__ == "__main__":
    main()
