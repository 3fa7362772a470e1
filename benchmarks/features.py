"""What each feature adds to a reply, and the memory with Guide: python -m benchmarks.features"""

from benchmarks.load import REPLY, Crowd
from benchmarks.speed import itemised
from benchmarks.stack import machine, running_stack
from tests.support.provider import Say, use
from tests.support.site import BotAccount

QUESTION = "How do I set a weekly budget for my bot number"
DOCS = {"class": "RagPromptInjectorMiddleware", "config": {"db_path": "botworker:docs"}}
BOTS = {
    "Plain": {},
    "Streaming off": {"stream": False},
    "Threads": {"config": {"memory": "thread", "guardrails": False}},
    "Guardrails": {"config": {"guardrails": True}},
    "Knowledge": {"middleware": [DOCS]},
    "One tool call": {"tools": ["reminders"]},
}


def with_one_tool_call(call):
    return use("reminders__list") if call.body.get("tools") and not call.results else Say(REPLY)


def memory_with_guide(stack):
    site = stack.site
    [row] = site.sql("SELECT user_id, id FROM ai_bots WHERE name = 'Guide'")
    guide, user = BotAccount(row.user_id, "guide", row.id, None), site.user()
    for number in range(20):
        assert "Sources" in site.ask(user, guide, f"{QUESTION} {number}?").reply
    return stack.memory_mib()


def main():
    print(machine())
    with running_stack() as stack:
        memory = memory_with_guide(stack)
        print(f"After 20 answers of Guide: {memory.total():.0f} MiB ({itemised(memory, 0)})")
        Crowd(stack.site).ask(3)  # Starts the threads and opens the connections.
        for label, fields in BOTS.items():
            crowd = Crowd(stack.site, question=QUESTION, **fields)
            crowd.bot.model.always(with_one_tool_call)
            rate, cpu = stack.measure(crowd, messages=4)
            print(
                f"{label}: {rate:.0f} replies/s, CPU per reply {sum(cpu.values()):.1f} ms,"
                f" of which the worker {cpu['worker']:.1f}"
            )


if __name__ == "__main__":
    main()
