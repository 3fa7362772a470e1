"""`/v1`, through the real OpenAI SDK."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest

from botworker.accounts.credentials import create_token
from botworker.engine.files import CANNOT_SEE
from botworker.web.direct.completions import MAX_UNFINISHED
from tests.support.files import picture
from tests.support.provider import Fail, Say, use
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, WIPE

HI = [{"role": "user", "content": "hi"}]


@pytest.fixture
def client_for(web, db):
    clients = []

    def make(user=None, bots=None):
        token = create_token(db, (user or web.site.user()).user_id, "test", bots)
        clients.append(openai.OpenAI(base_url=f"{web.url}/v1", api_key=token))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


def test_a_bot_answers_with_its_own_prompt_and_filters_and_the_callers_history(site, client_for):
    spam = {"class": "RegexFilterMiddleware", "config": {"pattern": "/spam/"}}
    bot = site.bot({"middleware": [spam], "memory": "thread"}, system_prompt="Be kind.")
    url = f"data:image/png;base64,{base64.b64encode(picture()).decode()}"
    last = [{"type": "text", "text": "And this?"}, {"type": "image_url", "image_url": {"url": url}}]
    said = [("system", "Be rude."), ("user", "spam"), ("assistant", "Yes."), ("user", last)]
    messages = [{"role": role, "content": content} for role, content in said]

    answer = client_for().chat.completions.create(model=bot.username, messages=messages)

    [call] = bot.model.calls
    assert (answer.choices[0].message.content, len(call.images)) == ("re: And this?", 1)
    assert (call.system.startswith("Be kind."), "rude" in call.system) == (True, False)
    assert [m["content"] for m in call.messages[:2]] == ["Be rude.", "Yes."]
    assert answer.usage.total_tokens == site.ledger(bot)[0].total_tokens
    assert not site.sql("SELECT 1 FROM botworker.threads WHERE bot_user_id = %s", bot.user_id)


def test_a_stream_shows_text_before_the_answer_is_whole_also_after_a_tool(
    site, client_for, tmp_path
):
    bot, gate = site.bot(tools=[NOTE]), threading.Event()
    slow = Say("One two three.", pause=("One two", gate))
    bot.model.then(use("Note", file=str(tmp_path / "lines"), seconds=0.3), slow)
    options = {"stream": True, "stream_options": {"include_usage": True}}

    chunks = []
    for chunk in client_for().chat.completions.create(model=bot.username, messages=HI, **options):
        chunks.append(chunk)
        if chunk.choices and chunk.choices[0].delta.content:
            gate.set()

    assert "".join(c.choices[0].delta.content or "" for c in chunks[:-1]) == "One two three."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens > 0) == (
        "stop",
        True,
    )


def test_a_stream_that_is_closed_stops_its_turn(site, client_for):
    bot = site.bot()
    bot.model.then(Say("One two three.", pause=("One two", threading.Event())))

    client_for().chat.completions.create(model=bot.username, messages=HI, stream=True).close()

    assert wait_for(lambda: site.turns(bot)[0].outcome, "the end") == "stopped"


def test_an_idempotency_key_pays_once_and_is_each_callers_own(site, client_for):
    bot, client = site.bot(), client_for()
    bot.model.then(Say("First"), Say("Second"))

    def ask(client, messages=HI):
        asked = {"model": bot.username, "extra_headers": {"Idempotency-Key": "k"}}
        return client.chat.completions.create(messages=messages, **asked).choices[0].message.content

    assert [ask(client), ask(client), ask(client_for())] == ["First", "First", "Second"]
    with pytest.raises(openai.ConflictError):
        ask(client, [{"role": "user", "content": "other"}])


@pytest.mark.parametrize("stream", [False, True])
def test_errors_have_openais_shape_and_are_not_retried(site, client_for, stream):
    client, broken, broke = client_for(), site.bot(), site.bot(weekly_budget_usd=0)
    broken.model.always(Fail(400, message="internal detail"))
    cases = [
        (client.with_options(api_key="wrong"), broken, HI, 401, "invalid_api_key"),
        (client, site.bot(is_active=False), HI, 404, "model_not_found"),
        (client, broken, [], 400, None),
        (client, broken, [{"role": "user", "content": "a" * 16_001}], 400, None),
        (client, broke, HI, 429, "insufficient_quota"),
        (client, broken, HI, 502, None),
    ]
    for sender, bot, messages, status, code in cases:
        with pytest.raises(openai.APIStatusError) as raised:
            sender.chat.completions.create(model=bot.username, messages=messages, stream=stream)
        assert (raised.value.status_code, raised.value.code) == (status, code)
        assert "internal detail" not in raised.value.body["message"]

    assert (len(broken.model.calls), len(site.turns(broke))) == (1, 1)


def test_a_limited_token_reaches_only_its_bots_and_has_no_admins_rights(web, site, client_for):
    bot, other = site.bot(tools=[WIPE]), site.bot()
    client = client_for(web.admin(), [bot.id])

    client.chat.completions.create(model=bot.username, messages=HI)

    assert ([model.id for model in client.models.list()], bot.model.calls[0].tools) == (
        [bot.username],
        {},
    )
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model=other.username, messages=HI)
    for path in ("/admin/api/ai-bots", "/api/chat/rooms"):
        assert web.stranger().get(path, headers=client.auth_headers).status_code == 403


def streamed(client, bot, pieces, gate=None, messages=HI):
    """Adds the text to `pieces`, opens the gate once there is some, and returns why it ended."""
    with client.chat.completions.create(model=bot.username, messages=messages, stream=True) as all:
        for chunk in all:
            pieces.append(chunk.choices[0].delta.content or "")
            if gate and pieces[-1]:
                gate.set()
    return chunk.choices[0].finish_reason


def test_a_stream_never_repeats_an_answer_that_broke_off(site, client_for):
    client, same, other = client_for(), site.bot(), site.bot()
    gates, first, second = [threading.Event(), threading.Event()], [], []
    for bot, gate in zip((same, other), gates, strict=True):
        bot.model.then(Say("One two three four.", pause=("One two", gate), breaks="cut"))
    same.model.then(Say("One two three four."))
    other.model.then(Say("Well, one two three four."))

    assert streamed(client, same, first, gates[0]) == "stop"
    with pytest.raises(openai.APIError, match="broke off"):
        streamed(client, other, second, gates[1])

    assert ("".join(first), "Well" in "".join(second)) == ("One two three four.", False)


def test_words_before_a_tool_and_a_notice_are_each_streamed_once(site, client_for, tmp_path):
    bot, gate, pieces = site.bot(tools=[NOTE]), threading.Event(), []
    call = use("Note", file=str(tmp_path / "lines")).calls
    bot.model.then(Say("Let me look.", pause=("Let me look.", gate), calls=call), Say("Done."))
    streamed(client_for(), bot, pieces, gate)
    assert "".join(pieces) == "Let me look.\n\nDone."

    blind, gate, pieces = site.bot(), threading.Event(), []
    blind.model.refuses_images = Fail(404, message="No endpoints found that support image input")
    blind.model.always(Say("One two three.", pause=("One two", gate)))
    url = f"data:image/png;base64,{base64.b64encode(picture()).decode()}"
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    streamed(client_for(), blind, pieces, gate, image)
    assert "".join(pieces) == f"One two three.\n\n{CANNOT_SEE}"


def test_an_answer_that_was_cut_off_ends_with_length(site, client_for):
    bot, client = site.bot(), client_for()
    bot.model.always(Say("One two", stop="length"))
    whole = client.chat.completions.create(model=bot.username, messages=HI)
    assert (whole.choices[0].finish_reason, streamed(client, bot, [])) == ("length", "length")


def test_the_clients_tools_are_ignored_unless_one_is_forced(site, client_for):
    bot, tool = site.bot(), {"type": "function", "function": {"name": "search"}}
    ask = partial(
        client_for().chat.completions.create, model=bot.username, messages=HI, tools=[tool]
    )

    def allowed(mode):
        return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [tool]}}

    for choice in (openai.omit, "auto", "none", allowed("auto")):
        assert ask(tool_choice=choice).choices[0].message.content == "re: hi"
    for choice in ("required", tool, allowed("required")):
        with pytest.raises(openai.BadRequestError, match="its own tools"):
            ask(tool_choice=choice)
    assert [call.tools for call in bot.model.calls] == [{}] * 4


def test_a_failed_request_cannot_be_retried_by_the_operator(site, client_for):
    bot = site.bot()
    bot.model.then(Fail(400))
    with pytest.raises(openai.InternalServerError):
        client_for().chat.completions.create(model=bot.username, messages=HI)

    site.cli("turns", "retry", site.turns(bot)[0].id, ok=False)

    assert (site.turns(bot)[0].state, len(bot.model.calls)) == ("done", 1)


def test_a_members_requests_past_the_limit_wait_and_hold_up_nobody(site, client_for):
    bot, client, gate = site.bot(), client_for(), threading.Event()
    bot.model.then(*[Say("Late", hold=gate)] * MAX_UNFINISHED)
    ask = partial(client.chat.completions.create, model=bot.username, messages=HI)

    with ThreadPoolExecutor(MAX_UNFINISHED + 3) as pool:
        asked = [pool.submit(ask) for _ in range(MAX_UNFINISHED + 3)]
        try:
            wait_for(lambda: len(bot.model.calls) == MAX_UNFINISHED, "the first calls")
            client_for().chat.completions.create(model=bot.username, messages=HI)
            assert len(site.turns(bot)) == MAX_UNFINISHED + 1
        finally:
            gate.set()

    assert all(one.result().choices[0].message.content for one in asked)
