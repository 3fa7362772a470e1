"""What a round with a tool adds to a turn: python -m benchmarks.tools"""

import json
import statistics

from benchmarks.stack import machine, migrated_site
from tests.support.provider import Say, use
from tests.tools.custom_tools import NOTE

TURNS, ROUNDS = 40, 4


def median_ms(site, bot, answer=None):
    """From a message to its reply, without the time that the tools say they took."""
    user, times = site.user(), []
    for _ in range(TURNS):
        bot.model.then(*[answer] * (ROUNDS if answer else 0), Say("Done."))
        turn = site.ask(user, bot, "go")
        trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", turn.id)
        in_tools = sum(call["ms"] for call in trace.get("tools", ()))
        times.append((turn.finished_at - turn.created_at).total_seconds() * 1000 - in_tools)
    return statistics.median(times)


def main():
    print(machine())
    with migrated_site(keep_calls=False) as (site, _, _):
        servers = {"mcpServers": {"time": {"command": "mcp-server-time"}}}
        (site.folder / "mcp.json").write_text(json.dumps(servers))
        site.start("listener", "worker")
        print(f"No tools: {median_ms(site, site.bot()):.1f} ms a turn")
        for tool, answer in (
            (NOTE, use("Note", file="/dev/null")),
            ("time.*", use("time__get_current_time", timezone="UTC")),
        ):
            bot = site.bot(tools=[tool])
            unused, used = median_ms(site, bot), median_ms(site, bot, answer)
            print(f"{tool}: {unused:.1f} ms a turn if it is not called,", end=" ")
            print(f"and {(used - unused) / ROUNDS:.1f} ms more a round, the model's call included")


if __name__ == "__main__":
    main()
