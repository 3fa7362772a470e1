import json

from hypothesis import given
from hypothesis import strategies as st

from botworker.core.context import BotContext
from botworker.core.text import attributed
from botworker.providers.prompt import build_prompt

TEXT = st.text(st.characters() | st.sampled_from(' \n"\0\ud800\x85\u2028'), max_size=8)
HISTORY = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant"]), "content": TEXT})
)


@given(system=TEXT, history=HISTORY, incoming=TEXT, room_id=st.sampled_from([None, 1]))
def test_any_history_makes_a_prompt_that_providers_accept(system, history, incoming, room_id):
    prompt = build_prompt(
        BotContext(
            system_prompt=system,
            incoming_message=incoming + "the question",
            conversation_history=history,
            bot=None,
            from_username="alice",
            room_id=room_id,
        )
    )

    roles = [message.role for message in prompt.messages]
    texts = [message.text for message in prompt.messages]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    assert all(text.strip() for text in texts)
    assert "the question" in texts[-1]
    assert prompt.system == "" or prompt.system.strip()
    sent = "".join([prompt.system, *texts]).encode()
    assert b"\0" not in sent
    assert prompt.most_tokens() > len(sent)


@given(speaker=TEXT, text=TEXT)
def test_an_attributed_message_is_one_line_that_keeps_its_text(speaker, text):
    assert len(attributed(speaker, text).splitlines()) == 1
    assert json.loads(attributed("alice", text).removeprefix("alice: ")) == text
