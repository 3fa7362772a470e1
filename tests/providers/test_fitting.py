"""Servers that turn down what we chose, or that say in a 400 that the account is at fault."""

import pytest

from tests.support.provider import Fail, Raw, Say, use
from tests.tools.test_loop import NOTE

BAD = "invalid_request_error"


def with_fallback(site, **fields):
    spare = f"spare-{site.user().username}"
    bot = site.bot(fallbacks=[{"provider": "openai", "model": spare}], **fields)
    site.provider.models[spare].always(Say("From the spare."))
    return bot


def circuit_of(site, bot):
    return site.sql("SELECT * FROM botworker.circuits WHERE model LIKE %s", f"%{bot.username}")


@pytest.mark.parametrize(
    ("name", "error", "hint"),
    [
        ("anthropic", Fail(400, BAD, "Your credit balance is too low to go on."), "out of credit"),
        (
            "anthropic",
            Fail(400, BAD, "You have reached your specified workspace API usage limits."),
            "out of credit",
        ),
        (
            "openai",
            Raw.json([{"error": {"code": 400, "message": "API key not valid."}}], status=400),
            "check the API key",
        ),
        ("openai", Fail(400, BAD, "x/y is not a valid model ID"), "check the model name"),
        ("openai", Fail(400, BAD, "Model Not Exist"), "check the model name"),
    ],
)
def test_a_400_about_the_account_brings_the_fallback_and_a_circuit(site, name, error, hint):
    bot = with_fallback(site, provider=name)
    bot.model.always(error)

    assert site.ask(site.user(), bot, "hi").reply == "From the spare."
    [circuit] = circuit_of(site, bot)
    assert (circuit.is_permanent, hint in circuit.error) == (True, True)


@pytest.mark.parametrize("empty", [Say(""), Say("<think>hmm", stop="length")])
def test_a_fallback_answers_after_an_empty_answer(site, empty):
    bot, user = with_fallback(site), site.user()
    bot.model.then(empty, Say("NO_RESPONSE"), Say("Back."))

    assert [site.ask(user, bot, "hi").reply for _ in "abc"] == ["From the spare.", None, "Back."]
    assert (len(site.ledger(bot)), circuit_of(site, bot)) == (4, [])


def test_the_name_of_the_output_limit_is_learned(site):
    bot, user = site.bot(), site.user()
    bot.model.unknown_fields = {"max_tokens"}

    assert [site.ask(user, bot, text).reply for text in "ab"] == ["re: a", "re: b"]
    assert (bot.model.rejected, bot.model.calls[-1].body["max_completion_tokens"]) == (1, 1024)


def test_the_output_limit_is_never_given_up(site):
    neither, too_high = site.bot(), site.bot()
    neither.model.unknown_fields = {"max_tokens", "max_completion_tokens"}
    too_high.model.then(Fail(400, BAD, "max_tokens is too large: 1024."))

    assert [site.ask(site.user(), b, "hi").outcome for b in (neither, too_high)] == ["failed"] * 2
    assert (neither.model.calls, len(too_high.model.calls)) == ([], 1)


def test_a_model_that_asks_for_responses_gets_them_and_does_not_count_as_failing(site):
    bot, user = with_fallback(site), site.user()
    only_there = Fail(404, BAD, "This model is only supported in v1/responses.")
    bot.model.always(lambda call: Say() if call.protocol == "responses" else only_there)

    assert [site.ask(user, bot, text).reply for text in "ab"] == ["re: a", "re: b"]
    assert [call.protocol for call in bot.model.calls] == ["openai", "responses", "responses"]


def test_a_gateway_without_responses_gets_tools_through_chat_completions(site):
    def gateway(call):
        return Fail(404) if call.protocol == "responses" else Say()

    bot, user = site.bot(model="gpt-6.1-gateway", tools=[NOTE]), site.user()
    bot.model.always(gateway)

    assert [site.ask(user, bot, text).reply for text in "ab"] == ["re: a", "re: b"]
    assert [call.body.get("reasoning_effort") for call in bot.model.calls] == [None, "none", "none"]


def test_only_an_effort_that_we_chose_is_changed(site):
    refusal = Fail(400, BAD, "Unsupported value: 'reasoning_effort' does not support 'none'.")
    ours, theirs = site.bot(model="openai/gpt-6-luna"), site.bot(reasoning_effort="none")
    for bot in (ours, theirs):
        bot.model.then(refusal)

    assert site.ask(site.user(), ours, "hi").reply == "re: hi"
    assert ours.model.calls[-1].body["reasoning_effort"] == "low"
    assert "it rejects this reasoning_effort" in site.ask(site.user(), theirs, "hi").reason


@pytest.mark.parametrize("name", ["openai", "responses"])
def test_a_last_call_lists_the_tools_unless_the_server_cannot_forbid_them(site, name):
    usual, strict = (site.bot(provider=name, tools=[NOTE], max_output_tokens=4000) for _ in "ab")
    strict.model.unknown_fields = {"tool_choice"}
    for bot in (usual, strict):
        bot.model.then(Say("", calls=use("Note").calls, output_tokens=4000), Say("Done."))

        assert site.ask(site.user(), bot, "go").reply == "Done."

    first, last = (call.body for call in usual.model.calls)
    assert (last["tools"], last["tool_choice"]) == (first["tools"], "none")
    assert "tools" not in strict.model.calls[-1].body


def test_the_phase_goes_back_and_commentary_is_not_posted(site):
    def said(text, phase):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "content": content, "phase": phase}

    bot, user = site.bot(model="gpt-6.1-phases", tools=[NOTE]), site.user()
    bot.model.then(
        Say(message={"output": [said("Let me see.", "commentary")]}, calls=use("Note").calls),
        Say(message={"output": [said("Nearly.", "commentary"), said("Done.", "final_answer")]}),
    )

    assert [site.ask(user, bot, text).reply for text in "ab"] == ["Done.", "re: b"]
    _, second, third = (call.body["input"] for call in bot.model.calls)
    assert {"role": "assistant", "content": "Let me see.", "phase": "commentary"} in second
    assert [item["phase"] for item in third if item.get("role") == "assistant"] == ["final_answer"]
