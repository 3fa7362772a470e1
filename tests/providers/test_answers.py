from decimal import Decimal

import pytest

from botworker.core.turn import APOLOGY
from botworker.engine.answering import DECLINED
from tests.support.provider import Fail, Raw, Say

RESERVATION = Decimal("0.1024")
CUT_OFF = {"openai": "length", "anthropic": "max_tokens"}


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param


def answer(site, protocol, say):
    bot = site.bot(provider=protocol)
    bot.model.then(say)
    return bot, site.ask(site.user(), bot, "hi")


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        ("a\0b\ud800c 🙂", "abc 🙂"),
        ("<think>plan\nmore</think>\nHello", "Hello"),
        ("plan</think>Hello", "Hello"),
        ("Hello\n<THINK>never closed", "Hello"),
        ("Wrap it in a `<thinking>` tag, then parse it.",) * 2,
        ("I never say NO_RESPONSE", "I never say NO_RESPONSE"),
    ],
)
def test_only_visible_storable_text_is_posted(site, protocol, written, posted):
    assert answer(site, protocol, Say(written))[1].reply == posted


def test_thinking_blocks_are_not_posted(site, protocol):
    blocks = [{"type": "thinking", "thinking": "plan"}, {"type": "text", "text": "Hello"}]

    assert answer(site, protocol, Say(message={"content": blocks}))[1].reply == "Hello"


def test_no_response_posts_nothing_but_is_paid_for(site, protocol):
    bot, turn = answer(site, protocol, Say(" NO_RESPONSE\n", output_tokens=10))

    assert (turn.outcome, site.replies(bot), site.spent(bot)) == ("silent", [], Decimal("0.001"))


@pytest.mark.parametrize("text", ["", " \n", "<think>only this</think>"])
def test_an_empty_answer_gets_an_apology(site, protocol, text):
    _, turn = answer(site, protocol, Say(text))

    assert (turn.outcome, turn.reply) == ("failed", APOLOGY)
    assert "empty" in turn.reason


def test_a_cut_off_answer_is_posted_and_marked(site, protocol):
    _, turn = answer(site, protocol, Say("Once upon", stop=CUT_OFF[protocol]))

    assert turn.reply == "Once upon…"
    assert "cut off" in turn.reason


def test_an_answer_cut_off_while_thinking_names_the_setting(site, protocol):
    _, turn = answer(site, protocol, Say("<think>hmm", stop=CUT_OFF[protocol]))

    assert turn.reply == APOLOGY
    assert "BOTWORKER_MAX_OUTPUT_TOKENS" in turn.reason


@pytest.mark.parametrize(
    ("protocol", "say", "posted"),
    [
        ("openai", Say(message={"content": None, "refusal": "I won't."}), "I won't."),
        ("openai", Say("", stop="content_filter"), DECLINED),
        ("openai", Say("Step one is", stop="content_filter"), DECLINED),
        ("anthropic", Say("Step one is", stop="refusal"), DECLINED),
    ],
)
def test_a_refusal_is_posted_without_the_withheld_answer(site, protocol, say, posted):
    _, turn = answer(site, protocol, say)

    assert turn.reply == posted
    assert "declined" in turn.reason


ZEROES = dict.fromkeys(["prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"], 0)


@pytest.mark.parametrize("usage", [False, {"prompt_tokens": "many"}, ZEROES])
def test_an_answer_without_usage_is_posted_and_charged_its_reservation(site, protocol, usage):
    bot, turn = answer(site, protocol, Say(usage=usage))

    assert (turn.reply, site.spent(bot)) == ("re: hi", RESERVATION)


def test_the_ledger_records_cached_tokens(site, protocol):
    usage = {
        "openai": {
            "prompt_tokens": 100,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": 60},
        },
        "anthropic": {"input_tokens": 40, "output_tokens": 10, "cache_read_input_tokens": 60},
    }
    bot, _ = answer(site, protocol, Say(usage=usage[protocol]))

    [row] = site.ledger(bot)
    assert (row.input_tokens, row.cached_input_tokens, row.total_tokens) == (100, 60, 110)
    assert (row.bot_id, row.provider, row.status) == (bot.id, protocol, "success")
    assert (row.feature, row.operation, row.request_id) == ("ai_bot", "generate_text", "req_fake")


@pytest.mark.parametrize("model", ["o3-test", "gpt-5-test"])
def test_a_reasoning_model_gets_the_parameters_it_accepts(site, model):
    bot = site.bot(model=model)

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    assert bot.model.calls[-1].body["max_completion_tokens"] == 1024


def test_in_a_room_an_answer_in_the_form_of_the_history_is_posted_as_its_text(site):
    bot, room = site.bot(), site.room()
    bot.model.always(Say(f'{bot.username}: "a\\nb"'))

    assert site.ask(site.user(), bot, f"@{bot.username} hi", room=room).reply == "a\nb"


@pytest.mark.parametrize("stop", ["model_length", "max_tokens"])
def test_other_names_for_the_output_limit_mark_the_answer_too(site, stop):
    assert answer(site, "openai", Say("Once upon", stop=stop))[1].reply == "Once upon…"


def test_an_answer_that_broke_off_is_paid_for_and_asked_again(site):
    bot = site.bot(stream=False)
    bot.model.then(Say("Half of", stop="error", output_tokens=10))

    turn = site.ask(site.user(), bot, "hi")

    assert turn.reply == "re: hi"
    broken, _ = site.ledger(bot)
    assert (broken.status, broken.estimated_cost_usd) == ("error", Decimal("0.001"))


FLAGGED = {"code": 403, "message": "Flagged", "metadata": {"flagged_input": "hi"}}
GEMINI_FILTER = {
    "choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}],
    "usage": {"prompt_tokens": 12, "total_tokens": 12},
}


@pytest.mark.parametrize(
    "filtered",
    [Raw.json(GEMINI_FILTER), Raw.json({"error": FLAGGED}), Fail(400, "content_filter")],
    ids=["Gemini", "OpenRouter", "Azure"],
)
def test_a_providers_filter_is_a_refusal_that_is_not_retried(site, filtered):
    bot, turn = answer(site, "openai", filtered)

    assert (turn.reply, len(bot.model.calls), site.spent(bot)) == (DECLINED, 1, 0)


TOKENS = {"prompt_tokens": 12, "completion_tokens": 5}
OWN_KEY = {"is_byok": True, "cost_details": {"upstream_inference_cost": 0.002}}


@pytest.mark.parametrize(
    ("usage", "output_tokens", "usd"),
    [
        ({"total_tokens": 517}, 505, "0.0505"),
        ({"total_tokens": 0}, 5, "0.0005"),
        ({"cost": 0.0001}, 5, "0.0001"),
        ({"cost": 0.0001} | OWN_KEY, 5, "0.0021"),
        ({"cost": 0}, 5, "0.0005"),
        ({"cost": {"total_cost": 1}}, 5, "0.0005"),
    ],
)
def test_the_ledger_says_what_the_provider_bills(site, usage, output_tokens, usd):
    bot, _ = answer(site, "openai", Say(usage=TOKENS | usage))

    [row] = site.ledger(bot)
    assert (row.output_tokens, row.estimated_cost_usd) == (output_tokens, Decimal(usd))


def test_a_model_whose_cost_has_no_bound_is_not_called(site, provider):
    alone = site.bot(model="grok-test")
    backed = site.bot(model="grok-test", fallbacks=[{"provider": "anthropic", "model": "bounded"}])

    turn = site.ask(site.user(), alone, "hi")

    assert (turn.reply, "BOTWORKER_ACCEPT_REASONING_OVERRUN" in turn.reason) == (APOLOGY, True)
    assert site.ask(site.user(), backed, "hi").reply == "re: hi"
    assert provider.models["grok-test"].calls == []
