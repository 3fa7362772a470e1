from types import SimpleNamespace

import pytest

from botworker.core.errors import BotworkerError
from botworker.providers.retirement import end_of
from botworker.providers.selection import NoModel, UnboundedCost, select_model
from config.models import ModelSettings

BOTH = {"openai_api_key": "o", "anthropic_api_key": "a"}
MODELS = {"openai_model": "gpt", "anthropic_model": "claude"}
SITE = BOTH | {"ai_default_provider": "anthropic", "ai_default_model": "site"}


def select(settings, provider=None, model=None):
    bot = SimpleNamespace(provider=provider, model=model)
    return select_model(bot, ModelSettings(**MODELS | settings))


@pytest.mark.parametrize(
    ("settings", "bot", "chosen"),
    [
        (BOTH, {}, ("openai", "gpt")),
        ({"anthropic_api_key": "a"}, {}, ("anthropic", "claude")),
        (SITE, {}, ("anthropic", "site")),
        (SITE, {"model": "own"}, ("anthropic", "own")),
        (SITE, {"provider": "openai"}, ("openai", "gpt")),
        (BOTH, {"provider": "Claude", "model": " "}, ("anthropic", "claude")),
        (BOTH, {"provider": ""}, ("openai", "gpt")),
        ({"openai_base_url": "http://llm.test/v1"}, {}, ("openai", "gpt")),
    ],
)
def test_the_bot_outranks_the_site_default_which_outranks_the_keys(settings, bot, chosen):
    model = select(settings, **bot)

    assert (model.provider, model.name) == chosen


def test_with_no_key_the_operator_is_told_how_to_get_a_model():
    with pytest.raises(NoModel, match=r"OPENAI_API_KEY.*--local-model"):
        select({})


def test_a_bots_own_provider_is_not_swapped_for_one_with_a_key():
    with pytest.raises(NoModel, match="ANTHROPIC_API_KEY"):
        select({"openai_api_key": "o"}, provider="anthropic")


def test_an_unknown_provider_is_named():
    with pytest.raises(BotworkerError, match="unknown provider 'opneai'"):
        select(BOTH, provider="opneai")


def test_a_boards_anthropic_address_loses_its_v1():
    model = select(SITE | {"anthropic_base_url": "http://llm.test/v1/"})

    assert model.base_url == "http://llm.test"


def test_a_compatible_server_gets_the_older_name_for_the_output_limit():
    assert select(BOTH).token_field == "max_completion_tokens"
    assert select({"openai_base_url": "http://llm.test/v1"}).token_field == "max_tokens"


@pytest.mark.parametrize(
    ("settings", "provider", "model", "effort"),
    [
        ({}, "openai", None, "none"),
        ({}, "openrouter", None, "none"),
        ({}, "anthropic", None, "low"),
        ({}, "openai", "another", None),
        ({"botworker_reasoning_effort": "high"}, "openai", None, "high"),
        ({"botworker_reasoning_effort": "none"}, "anthropic", None, "low"),
    ],
)
def test_default_models_have_their_own_effort(settings, provider, model, effort):
    keys = ModelSettings(**BOTH | settings, openrouter_api_key="r")

    chosen = select_model(SimpleNamespace(provider=provider, model=model), keys)

    assert chosen.reasoning_effort == effort
    assert end_of(chosen.name) is None


@pytest.mark.parametrize("name", ["grok-4.7", "x-ai/grok-4.7", "azure/Grok-4", "xai.grok-4"])
def test_reasoning_past_the_output_limit_needs_the_operators_yes_and_is_reserved_for(name):
    with pytest.raises(UnboundedCost):
        select(BOTH, model=name)

    accepted = BOTH | {"botworker_accept_reasoning_overrun": True}
    assert select(accepted, model=name).most_output == 17_024
    assert select(BOTH, model=f"{name}-non-reasoning").most_output == 1024


@pytest.mark.parametrize(
    ("settings", "provider", "model", "protocol"),
    [
        ({}, "openai", "gpt-6.1-sol", "responses"),
        ({}, "openai", "o3-pro", "responses"),
        ({}, "openai", "gpt-4.1", "openai"),
        ({"openai_base_url": "http://llm.test/v1"}, "openai", "gpt-6.1-sol", "openai"),
        ({"botworker_providers": {"openai": {"protocol": "openai"}}}, "openai", "o3", "openai"),
        ({"ollama_api_base": "http://llm.test/v1"}, "ollama", "llama3.2", "ollama"),
        ({"openai_base_url": "http://llm.test:11434/v1"}, "openai", "llama3.2", "ollama"),
    ],
)
def test_a_server_is_spoken_to_in_the_protocol_that_suits_it(settings, provider, model, protocol):
    assert select(BOTH | settings, provider, model).protocol == protocol
