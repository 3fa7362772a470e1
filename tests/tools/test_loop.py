import json
import threading

import pytest

from botworker import ToolError
from botworker.engine.tool_loop import AT_A_LIMIT, OUT_OF_BUDGET
from botworker.testing import run_tool
from examples.suggestions import FileSuggestion
from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, WIPE, lines_in

PROTOCOLS = ["openai", "anthropic", "responses"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "lines"


def note(file, **arguments):
    return "Note", {"file": str(file)} | arguments


def trace_of(site, turn):
    return site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", turn.id)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_calls_run_side_by_side_and_reasoning_goes_back(site, file, name, stream):
    bot, user = site.bot(provider=name, stream=stream, tools=[NOTE]), site.user()
    both = [note(file, until_lines=2, result=result) for result in ("one", "two")]
    bot.model.then(Say("Let me see.", calls=both), Say("", calls=[note(file)]), Say("Done."))

    turn = site.ask(user, bot, "go")

    assert (turn.reply, site.replies(bot), bot.model.rejected) == ("Done.", ["Done."], 0)
    assert bot.model.calls[-1].results == ["one", "two", "noted"]
    assert {line["person"] for line in lines_in(file)} == {f"local:{user.user_id}"}
    assert len({line["idempotency_key"] for line in lines_in(file)}) == 3
    traced = [(call["step"], call["result"]) for call in trace_of(site, turn)["tools"]]
    assert (traced, len(site.ledger(bot))) == ([(1, "one"), (1, "two"), (2, "noted")], 3)


@pytest.mark.parametrize(
    ("first", "second"), [("anthropic", "openai"), ("openai", "anthropic"), ("openai", "responses")]
)
def test_a_fallback_goes_on_from_the_results_so_far(site, file, first, second):
    spare = f"gemini-spare-{first}-{second}"
    bot = site.bot(provider=first, tools=[NOTE], fallbacks=[{"provider": second, "model": spare}])
    bot.model.then(Say("", calls=[note(file)]), Fail(503))

    turn = site.ask(site.user(), bot, "go")

    assert (turn.reply, len(lines_in(file))) == ("re: noted", 1)


@pytest.mark.parametrize(
    ("model", "effort", "protocol"),
    [
        ("gpt-5.6-s", "none", "openai"),
        ("gpt-5.6-t", None, "responses"),
        ("gpt-5.6-u", "low", "responses"),
    ],
)
def test_openais_newer_models_get_tools_in_a_way_that_they_accept(
    site, file, model, effort, protocol
):
    bot = site.bot(model=model, reasoning_effort=effort, tools=[NOTE])
    bot.model.then(Say("", calls=[note(file)]))

    assert site.ask(site.user(), bot, "go").reply == "re: noted"
    assert bot.model.calls[0].protocol == protocol


def test_bad_calls_run_nothing_and_failures_go_back_as_errors(site, file):
    bot = site.bot(tools=[NOTE, WIPE])
    wrong = [("Wipe", {"file": str(file)}), ("no.such", {}), ("Note", "{broken"), ("Note", {})]
    failing = [note(file, result="refuse"), note(file, result="raise")]
    failing.append(note(file, result="time out"))
    bot.model.then(Say("", calls=wrong + failing), Say("Sorry."))

    turn = site.ask(site.user(), bot, "go")

    results = bot.model.calls[-1].results
    assert (turn.reply, list(bot.model.calls[0].tools)) == ("Sorry.", ["Note"])
    assert all(result.endswith("Nothing was run.") for result in results[:4])
    assert "file: Field required" in results[3]
    assert results[4:6] == ["Out of ink.", "The tool failed with RuntimeError."]
    assert "unknown: it ended with TimeoutError" in results[6]
    assert len(lines_in(file)) == 3


def test_results_pass_the_filters_that_rewrite(site, file):
    card = "4111111111111111"
    hide = {"pattern": r"/\b\d{16}\b/", "action": "rewrite", "replacement": "[card]"}
    ignore = {"pattern": "/Paid/", "action": "abort"}
    slow = {"pattern": "/(a+)+$/", "action": "rewrite"}
    steps = [{"class": "RegexFilterMiddleware", "config": one} for one in (hide, ignore, slow)]
    bot = site.bot({"middleware": steps[1:]}, middleware=steps[:1], tools=[NOTE])
    cut_in_two = f"{'-' * 3992}{card}{'-' * 9000}"
    results = [
        f"Paid by {card}",
        json.dumps({"note": f"Card:\n{card}"}),
        cut_in_two,
        "a" * 50 + "!",
    ]
    bot.model.then(Say("", calls=[note(file, result=result) for result in results]), Say("Done."))

    turn = site.ask(site.user(), bot, "go")

    seen = bot.model.calls[-1].results
    assert seen[:2] == ["Paid by [card]", r'{"note": "Card:\n[card]"}']
    assert ("[card]" in seen[2], "4111" in seen[2]) == (True, False)
    assert seen[3] == "The tool has run, but the bot's filters withheld its result."
    assert [call["result"] for call in trace_of(site, turn)["tools"]] == seen


def test_a_tool_can_be_limited_to_admins_or_to_dms(site):
    bot = site.bot(tools=[{"name": NOTE, "dms_only": True}, WIPE])
    admin, member, room = site.user(), site.user(), site.room()
    site.sql("UPDATE users SET is_admin = true WHERE id = %s", admin.user_id)

    for user in (admin, member):
        site.ask(user, bot, "hi")
        site.ask(user, bot, f"@{bot.username} hi", room=room)

    assert [list(call.tools) for call in bot.model.calls] == [
        ["Note", "Wipe"],
        ["Wipe"],
        ["Note"],
        [],
    ]


@pytest.mark.parametrize("name", PROTOCOLS)
def test_at_the_limit_of_rounds_the_model_gets_a_last_call_without_tools(site, file, name):
    bot = site.bot(provider=name, tools=[NOTE])
    bot.model.always(lambda call: Say("", calls=[note(file)]) if call.tools else Say("So far."))

    turn = site.ask(site.user(), bot, "go")

    assert (turn.reply, len(lines_in(file)), len(bot.model.calls)) == ("So far.", 8, 9)


def test_a_model_that_will_not_stop_gets_no_tool_past_the_turns_dollars(site, file):
    bot = site.bot(tools=[NOTE], max_output_tokens=3000)
    bot.model.always(Say("", calls=[note(file)], output_tokens=3000))

    turn = site.ask(site.user(), bot, "go")

    assert turn.reply == f"{AT_A_LIMIT} Tools that I had used by then: `Note` (done)."
    assert [bool(call.tools) for call in bot.model.calls] == [True, True, False]
    assert (float(site.spent(bot)), len(lines_in(file))) == (0.9, 2)


def test_a_first_call_that_could_pass_the_turns_dollars_is_not_made(site):
    bot = site.bot(tools=[NOTE], max_output_tokens=10_001)

    turn = site.ask(site.user(), bot, "go")

    assert (turn.reply, bot.model.calls, site.spent(bot)) == (AT_A_LIMIT, [], 0)
    assert "BOTWORKER_TOOL_TURN_USD" in turn.reason
    saved = site.cli("bots", "edit", bot.username, "--budget", "50")
    assert "Raise BOTWORKER_TOOL_TURN_USD" in saved.stdout + saved.stderr


def test_when_the_budget_ends_the_member_is_told_and_a_retry_repeats_nothing(site, file):
    bot = site.bot(tools=[NOTE], weekly_budget_usd=0.15)
    bot.model.then(Say("", calls=[note(file)], output_tokens=1000))
    turn = site.ask(site.user(), bot, "go")
    assert (turn.outcome, turn.reply.startswith(OUT_OF_BUDGET)) == ("over_budget", True)

    site.sql("UPDATE ai_bots SET weekly_budget_usd = 5 WHERE id = %s", bot.id)
    site.cli("turns", "retry", turn.id)

    wait_for(lambda: site.replies(bot)[-1] == "re: noted", "the answer")
    assert (len(lines_in(file)), len(bot.model.calls)) == (1, 2)


def test_a_long_result_keeps_its_ends_and_a_dry_run_offers_tools_and_runs_none(site, file):
    bot, plain = site.bot(tools=[NOTE]), site.bot()
    bot.model.then(Say("", calls=[note(file, result="a" + "-" * 20_000 + "z")]), Say("Long."))
    site.ask(site.user(), bot, "go")
    site.ask(site.user(), plain, "go")

    dry = json.loads(site.cli("chat", "--bot", bot.username, "--dry-run", "--json", "go").stdout)

    [result] = bot.model.calls[-1].results
    assert (result[0], result[-1], "12,002 characters are left out" in result) == ("a", "z", True)
    assert (dry["trace"]["offered_tools"], len(bot.model.calls)) == (["Note"], 2)
    assert "tools" not in plain.model.calls[0].body


def test_a_bot_that_is_switched_off_starts_no_further_tool(site, file):
    bot, gate = site.bot(tools=[NOTE]), threading.Event()
    bot.model.then(Say("", calls=[note(file)], hold=gate))
    message = site.send(site.user(), bot, "go")
    wait_for(lambda: bot.model.calls, "the call")

    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    gate.set()

    assert (site.turn_for(bot, message).outcome, lines_in(file)) == ("skipped", [])


def test_after_a_crash_only_a_repeatable_tool_runs_again(own_site, tmp_path):
    own_site.env["BOTWORKER_LEASE_SECONDS"] = "2"
    _, worker = own_site.start("listener", "worker")
    cases = {}
    for name in PROTOCOLS:
        for repeatable in (True, False):
            tools, prompt = [{"name": NOTE, "repeatable": repeatable}], "Talk to {{user}}."
            bot = own_site.bot(provider=name, tools=tools, system_prompt=prompt)
            file = tmp_path / bot.username
            # The second call waits for a third line, which only a second run of it can write.
            bot.model.then(Say("", calls=[note(file)]), Say("", calls=[note(file, until_lines=3)]))
            cases[bot] = file, repeatable, own_site.send(own_site.user(), bot, "go")
    wait_for(lambda: all(len(lines_in(file)) == 2 for file, *_ in cases.values()), "the tools")

    worker.kill()
    own_site.sql("UPDATE ai_bots SET system_prompt = 'Changed meanwhile.'")
    own_site.spawn("worker")

    for bot, (file, repeatable, message) in cases.items():
        reply = own_site.turn_for(bot, message).reply
        keys = [line["idempotency_key"] for line in lines_in(file)]
        assert (len(keys), len(set(keys))) == (3 if repeatable else 2, 2)
        assert ("outcome of this call is unknown" in reply) != repeatable
        assert (len(bot.model.calls), bot.model.rejected) == (3, 0)


def test_the_example_files_a_repeated_call_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    for _ in range(2):
        result = run_tool(FileSuggestion, {"title": "A picnic"}, idempotency_key="k")

    assert json.loads(result) == {"filed": "A picnic"}
    assert [file.name for file in (tmp_path / "suggestions").iterdir()] == ["k.md"]
    with pytest.raises(ToolError, match="title"):
        run_tool(FileSuggestion, {"title": ""})
