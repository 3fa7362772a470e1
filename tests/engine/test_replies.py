import pytest


@pytest.mark.parametrize("provider_name", ["openai", "anthropic"])
def test_a_dm_gets_the_models_answer(site, provider_name):
    bot = site.bot(provider=provider_name, system_prompt="Be brief.")

    turn = site.ask(site.user(), bot, "hello")

    assert (turn.outcome, turn.reply) == ("replied", "re: hello")
    [call] = bot.model.calls
    assert (call.protocol, call.system) == (provider_name, "Be brief.")


def test_a_worker_node_answers(own_site, celery_setup):
    own_site.start("listener")
    bot = own_site.bot()

    turn = own_site.ask(own_site.user(), bot, "hello")

    assert (turn.outcome, turn.reply) == ("replied", "re: hello")
    celery_setup.worker.assert_log_exists(f"turn={turn.id}")
