"""What we rely on in a provider, against real servers: usage, streams, tools and errors.

It always runs against llama.cpp. CONTRACT_OPENAI_KEY and CONTRACT_ANTHROPIC_KEY add those
services, with their default models, which costs a few cents.
"""

import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from botworker.core.message import Message, Prompt, Text, ToolCall, ToolResult, ToolSchema
from botworker.providers.completion import ProviderError, Stop
from botworker.providers.pool import borrowed
from botworker.providers.selection import select_model
from config.models import ModelSettings

KEYS = {name: os.environ.get(f"CONTRACT_{name.upper()}_KEY") for name in ("openai", "anthropic")}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = (ToolSchema("weather", "The weather in a city now.", CITY),)


@pytest.fixture(params=["local", *(name for name, key in KEYS.items() if key)])
def model(request):
    if request.param == "local":
        env = request.getfixturevalue("llama").env
    else:
        env = {f"{request.param}_api_key": KEYS[request.param]}
    settings = ModelSettings(_env_file=None, **{name.lower(): env[name] for name in env})
    return select_model(SimpleNamespace(provider=None, model=None), settings)


def asking(question, tools=()):
    return Prompt("Answer briefly.", (Message("user", (Text(question),)),), tools=tools)


def complete(model, prompt, on_text=lambda _: None):
    with borrowed(model) as connection:
        completion = connection.complete(model, prompt, 120, on_text)
    # The budget's reservation rests on these two bounds.
    assert 0 < completion.usage.input <= prompt.most_tokens()
    assert 0 < completion.usage.output <= model.most_output
    return completion


def test_a_provider_keeps_the_contract(model):
    is_hosted = model.provider != "local"
    model = model if is_hosted else replace(model, temperature=0, max_output=40)
    for streams in (False, True):
        pieces, way = [], replace(model, streams=streams)
        answer = complete(way, asking("What is the capital of France?"), pieces.append)
        assert ("Paris" in answer.message.text, answer.stop) == (True, Stop.COMPLETE)
        assert "".join(pieces) == (answer.message.text if streams else "")

    prompt = asking("Use your tool: what is the weather in Oslo?", WEATHER)
    # The small model cannot be relied on to call a tool, but its server must take the exchange.
    called = Message("assistant", (ToolCall("call_1", "weather", '{"city": "Oslo"}'),))
    called = complete(way, prompt).message if is_hosted else called
    [call] = (part for part in called.parts if isinstance(part, ToolCall))
    assert "Oslo" in call.arguments
    result = Message("user", (ToolResult(call.id, "Snow, and 7 degrees below zero."),))
    assert complete(way, replace(prompt, messages=(*prompt.messages, called, result))).message.text

    if is_hosted:
        with pytest.raises(ProviderError) as refusal:
            complete(replace(model, name="no-such-model"), asking("Hello"))
        assert refusal.value.is_about_the_account
    else:
        with pytest.raises(ProviderError) as refusal:
            complete(model, asking("word " * 10_000))
        assert refusal.value.is_overflow
    assert not refusal.value.may_be_billed
