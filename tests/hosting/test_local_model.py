"""The real llama.cpp, with the smallest model of the default's family."""

import httpx2
import pytest

from botworker.core.errors import BotworkerError
from botworker.hosting.model_files import best_gguf, prepared_gguf


def test_a_downloaded_model_is_converted_and_answers_sensibly(own_site, llama):
    own_site.start("listener", "worker", **llama.env)
    bot = own_site.bot(weekly_budget_usd=0, model=None)

    turn = own_site.ask(own_site.user(), bot, "What is the capital of France?")

    assert "Paris" in turn.reply
    [entry] = own_site.ledger(bot)
    assert (entry.provider, entry.estimated_cost_usd) == ("local", 0)
    question = {"messages": [{"role": "user", "content": "hi"}]}
    without_key = httpx2.post(f"{llama.url}/chat/completions", json=question, trust_env=False)
    assert without_key.status_code == 401


def test_of_a_repositorys_ready_made_files_the_8_bit_one_is_preferred():
    files = ["README.md", "mmproj-Q8_0.gguf", "m-f16.gguf", "m-q4_k_m.gguf", "m-q8_0.gguf"]

    assert [best_gguf(files[:count]) for count in (2, 3, 4, 5)] == [None, *files[2:]]


def test_a_file_that_is_not_there_names_the_setting(tmp_path):
    with pytest.raises(BotworkerError, match=r"mine\.gguf \(BOTWORKER_LOCAL_MODEL\)"):
        prepared_gguf(tmp_path, "mine.gguf")
