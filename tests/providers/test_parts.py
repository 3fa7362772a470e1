"""Every kind of part goes through both adapters, to a server that checks the protocol."""

from types import SimpleNamespace

import pytest

from botworker.core.message import (
    Attachment,
    Message,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from botworker.providers.pool import borrowed
from botworker.providers.selection import select_model
from config.models import ModelSettings
from tests.support.provider import Say

THINKING = {"type": "thinking", "thinking": "plan", "signature": "signed"}
CALL = ToolCall("call_1", "clock", '{"zone": "UTC"}')
PROMPT = Prompt(
    "",
    (
        Message("user", (Text("When was this?"), Attachment("7", "image/png", tokens=2600))),
        Message("assistant", (Reasoning("anthropic", THINKING, tokens=500), CALL)),
        Message("user", (ToolResult("call_1", "noon"),)),
    ),
    files={"7": b"png"},
)


@pytest.fixture
def exchange(provider, request):
    def run(name, say):
        bot = SimpleNamespace(provider=name, model=request.node.name)
        keys = {name.lower(): value for name, value in provider.env.items() if "__" not in name}
        model = select_model(bot, ModelSettings(**keys))
        provider.models[model.name].then(say)
        with borrowed(model) as connection:
            answer = connection.complete(model, PROMPT, 10)
        return provider.models[model.name].calls[0].messages, answer.message.parts

    return run


def test_openai(exchange):
    call = {
        "type": "function",
        "id": "call_1",
        "function": {"name": "clock", "arguments": CALL.arguments},
    }

    sent, received = exchange("openai", Say("Wait.", message={"tool_calls": [call]}))

    assert sent[0]["content"][1]["image_url"] == {"url": "data:image/png;base64,cG5n"}
    assert sent[1:] == [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "noon"},
    ]
    assert received == (Text("Wait."), CALL)


def test_anthropic(exchange):
    use = {"type": "tool_use", "id": "call_1", "name": "clock", "input": {"zone": "UTC"}}

    sent, received = exchange(
        "anthropic", Say("", message={"content": [THINKING, use]}, output_tokens=500)
    )

    assert sent[0]["content"][1]["source"]["data"] == "cG5n"
    assert sent[1]["content"] == [THINKING, use]
    assert sent[2]["content"][0]["tool_use_id"] == "call_1"
    assert received == PROMPT.messages[1].parts


def test_the_token_bound_covers_every_part():
    assert PROMPT.most_tokens() > 2600 + 500 + len("When was this?" + CALL.arguments + "noon")
