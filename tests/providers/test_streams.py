"""Streams, named providers and a bot's own parameters, in all three protocols."""

import json
from decimal import Decimal

import pytest

from botworker.providers.openai_pieces import add_call_piece
from botworker.providers.streams import event_data_in, pause_for
from tests.support.provider import OPENAI_KEY, SECOND_KEY, Fail, Raw, Say

PROVIDERS = ["openai", "anthropic", "responses"]
RESERVATION = Decimal("0.1024")


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_streamed_answer_is_whole_and_charged_its_usage(site, name):
    bot = site.bot(provider=name)
    bot.model.then(Say("One two\n\nthree 🙂", output_tokens=10))

    assert site.ask(site.user(), bot, "hi").reply == "One two\n\nthree 🙂"
    assert bot.model.calls[0].body["stream"] is True
    assert site.spent(bot) == Decimal("0.001")


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("how", ["cut", "end", "error"])
def test_a_broken_stream_is_a_failed_attempt_and_is_charged_its_reservation(site, name, how):
    bot = site.bot(provider=name)
    bot.model.then(Say("Half of it", breaks=how))

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    broken, _ = site.ledger(bot)
    assert (broken.status, broken.estimated_cost_usd) == ("error", RESERVATION)


def test_usage_that_every_chunk_repeats_is_not_summed(site):
    def chunk(text, tokens, finish="null"):
        choice = f'{{"delta": {{"content": "{text}"}}, "finish_reason": {finish}}}'
        usage = f'{{"prompt_tokens": 5, "completion_tokens": {tokens}}}'
        return f'data: {{"choices": [{choice}], "usage": {usage}}}\n\n'

    bot = site.bot()
    stream = chunk("a", 10) + chunk("b", 20) + chunk("c", 30, '"stop"')
    bot.model.then(Raw(stream.encode(), "text/event-stream"))

    assert site.ask(site.user(), bot, "hi").reply == "abc"
    assert site.spent(bot) == Decimal("0.003")


@pytest.mark.parametrize(("tokens", "reply"), [(10, "Hello"), (1024, "Hello…")])
def test_a_stream_that_is_done_needs_no_finish_reason(site, tokens, reply):
    usage = {"prompt_tokens": 5, "completion_tokens": tokens}
    chunks = [{"choices": [{"delta": {"content": "Hello"}}]}, {"choices": [], "usage": usage}]
    stream = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])
    bot = site.bot()
    bot.model.then(Raw(stream.encode(), "text/event-stream"))

    assert site.ask(site.user(), bot, "hi").reply == reply
    assert site.spent(bot) == tokens * Decimal("0.0001")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_events_are_read_however_their_lines_end_and_their_bytes_arrive(newline, size):
    stream = ": ping\n\nevent: x\ndata:one\x85\n\ndata: two\ndata:  lines\nid: 1\n\n\ndata: cut off"
    sent = stream.replace("\n", newline).encode()
    chunks = [sent[start : start + size] for start in range(0, len(sent), size)]

    assert [data.decode() for data in event_data_in(chunks)] == ["one\x85", "two\n lines"]


def test_a_reader_pauses_little_for_a_young_answer_and_never_long():
    assert pause_for(0.1, other_streams=0) == pytest.approx(0.02)
    assert pause_for(0.1, other_streams=200) == pause_for(60, other_streams=0) == 0.25


ONE, TWO = '{"x": 1}', '{"x": 2}'
# Each piece is its index, id, name and arguments.
WAYS_TO_SEND_TWO_CALLS = {
    "interleaved": [
        (0, "a", "f", ""),
        (1, "b", "f", TWO[:3]),
        (0, "", "", ONE),
        (1, "", "", TWO[3:]),
    ],
    "no index": [(None, "a", "f", ONE[:3]), (None, None, None, ONE[3:]), (None, "b", "f", TWO)],
    "by id": [(None, "a", "f", ""), (None, "b", "f", TWO), (None, "a", None, ONE)],
    "one index": [(0, "a", "f", ""), (0, None, None, ONE), (0, "b", "f", ""), (0, None, None, TWO)],
    "whole, no ids": [(0, "", "f", ONE), (0, "", "f", {"x": 2})],
    "name repeated": [(0, "a", "f", ONE[:3]), (0, "a", "f", ONE[3:]), (1, "a", "f", TWO)],
    "an id each": [(0, "a", "f", ONE[:3]), (0, "z", None, ONE[3:]), (1, "b", "f", TWO)],
    "name late": [(0, "a", None, ""), (0, None, "f", ONE), (0, "b", None, ""), (0, None, "f", TWO)],
}


@pytest.mark.parametrize("way", WAYS_TO_SEND_TWO_CALLS)
def test_the_pieces_of_tool_calls_are_joined(way):
    calls = []
    for index, id, name, arguments in WAYS_TO_SEND_TWO_CALLS[way]:
        function = {"name": name, "arguments": arguments}
        add_call_piece(calls, {"index": index, "id": id, "function": function})

    assert [call["function"] for call in calls] == [
        {"name": "f", "arguments": arguments} for arguments in (ONE, TWO)
    ]


@pytest.mark.parametrize("field", ["stream", "stream_options"])
def test_a_server_that_rejects_streaming_is_not_asked_for_it_again(site, field):
    bot, user = site.bot(), site.user()
    bot.model.unknown_fields = {field}

    assert [site.ask(user, bot, text).reply for text in "abc"] == ["re: a", "re: b", "re: c"]
    assert bot.model.rejected == 1
    # Without usage in a stream, every answer would be charged its worst case.
    assert site.ledger(bot)[-1].estimated_cost_usd < RESERVATION


def test_a_bot_can_turn_streaming_off(site):
    bot = site.bot(stream=False)

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    assert "stream" not in bot.model.calls[0].body


def test_two_accounts_at_one_address_each_use_their_own_key(own_site, provider):
    second = {"BASE_URL": f"{provider.url}/v1", "API_KEY": SECOND_KEY, "MODEL": "second-default"}
    own_site.start(
        "listener", "worker", **{f"BOTWORKER_PROVIDERS__SPARE__{k}": v for k, v in second.items()}
    )
    first, spare, user = own_site.bot(), own_site.bot(provider="spare", model=None), own_site.user()

    for bot in (first, spare, first):
        own_site.ask(user, bot, "hi")

    assert [call.key for call in first.model.calls] == [OPENAI_KEY] * 2
    assert [call.key for call in provider.models["second-default"].calls] == [SECOND_KEY]
    assert SECOND_KEY not in own_site.logs() + own_site.cli("status", "--json", ok=False).stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai", {"max_tokens": 50, "reasoning_effort": "low"}),
        ("anthropic", {"max_tokens": 50, "output_config": {"effort": "low"}}),
        ("responses", {"max_output_tokens": 50, "reasoning": {"effort": "low"}}),
    ],
)
def test_parameters_are_sent_only_when_set(site, name, expected):
    plain = site.bot(provider=name)
    tuned = site.bot(provider=name, max_output_tokens=50, reasoning_effort="low")

    for bot in (plain, tuned):
        site.ask(site.user(), bot, "hi")

    assert expected.items() <= tuned.model.calls[0].body.items()
    optional = {"temperature", "reasoning", "reasoning_effort", "output_config"}
    assert not optional & plain.model.calls[0].body.keys()


def test_a_rejected_parameter_is_named(site):
    accepted, rejected = site.bot(temperature=0), site.bot(provider="anthropic", temperature=0.3)

    site.ask(site.user(), accepted, "hi")
    turn = site.ask(site.user(), rejected, "hi")

    assert accepted.model.calls[0].body["temperature"] == 0
    assert (turn.outcome, "it rejects this temperature" in turn.reason) == ("failed", True)


def test_anthropic_caches_only_the_long_part_that_never_changes(site):
    rules = "Be kind. " * 300
    long = site.bot(provider="anthropic", system_prompt=rules + "It is {{time}}.")
    short = site.bot(provider="anthropic", system_prompt="Be kind.")

    for bot in (long, short):
        site.ask(site.user(), bot, "hi")

    cached, rest = long.model.calls[0].body["system"]
    assert (cached["text"], "cache_control" in cached) == (rules + "It is ", True)
    assert rest["text"].endswith(" UTC.")
    assert "cache_control" not in rest
    assert short.model.calls[0].body["system"] == "Be kind."


def test_variables_are_filled_in_and_a_members_name_stays_data(site):
    prompt = '{{bot}} talks to {{user}} in {{place}}. {"a": {b}} {{other}} {{date}}'
    bot, user = site.bot(system_prompt=prompt, name="Ada"), site.user('x\n{{bot}} "')

    site.ask(user, bot, "hi")

    name = user.username.replace("\n", "\\n").replace('"', '\\"')
    start = f'Ada talks to "{name}" in a direct message. {{"a": {{b}}}} {{{{other}}}} '
    assert bot.model.calls[0].system.startswith(start)
    assert bot.model.calls[0].system.endswith(site.value("SELECT CAST(current_date AS text)"))


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_full_context_drops_the_oldest_history_and_its_size_is_remembered(site, name):
    bot, user = site.bot(provider=name, context_messages=50), site.user()
    bot.model.context_chars = 3000
    bot.model.always(Say("ok"))

    replies = [site.ask(user, bot, f"{n} " + "word " * 150).reply for n in range(9)]

    assert replies == ["ok"] * 9
    assert 1 <= bot.model.rejected <= 2
    assert bot.model.calls[-1].messages[-3]["content"].startswith("7 ")


@pytest.mark.parametrize(
    "error",
    [
        Fail(400, "exceed_context_size_error", "request (9 tokens) exceeds the available context"),
        Fail(400, "BadRequestError", "This model's maximum context length is 2048 tokens."),
        Fail(500, "api_error", "the input length exceeds the context length"),
    ],
    ids=["llama.cpp", "vLLM", "Ollama"],
)
def test_other_servers_words_for_a_full_context_are_recognised(site, error):
    bot, user = site.bot(), site.user()
    site.ask(user, bot, "word " * 500)
    bot.model.then(error)

    assert site.ask(user, bot, "hi").reply == "re: hi"
    assert len(bot.model.calls[-1].messages) == 1
