from botworker.core.turn import APOLOGY
from tests.support.provider import Say, use
from tests.tools.test_loop import NOTE


def test_ollama_is_given_the_context_that_a_prompt_needs(own_site, provider):
    free = {f"AI_PRICE_OLLAMA_{kind}_PER_MILLION_USD": "0" for kind in ("INPUT", "OUTPUT")}
    own_site.start("listener", "worker", OLLAMA_API_BASE=f"{provider.url}/v1", **free)
    bot, user = own_site.bot(provider="ollama", tools=[NOTE]), own_site.user()
    bot.model.then(use("Note"), Say("One\u0085two"), Say("Read."))

    replies = [own_site.ask(user, bot, text).reply for text in ("go", "word " * 600, "hi")]

    assert [reply.split() for reply in replies] == [["One", "two"], ["Read."], ["re:", "hi"]]
    assert bot.model.calls[1]["messages"][-1]["tool_name"] == "Note"
    contexts = [call["options"].get("num_ctx") for call in bot.model.calls]
    assert contexts == [None, None, None, 16_384, 16_384]

    # An answer that stops short of its limit has met the end of the context.
    cramped = own_site.bot(provider="ollama", stream=False)
    cramped.model.always(Say("It", stop="length"))
    turn = own_site.ask(user, cramped, "hi")
    assert (turn.reply, "OLLAMA_CONTEXT_LENGTH" in turn.reason) == (APOLOGY, True)
