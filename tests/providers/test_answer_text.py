import pytest

from botworker.providers.answer import previewable, without_attribution, without_reasoning


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in a `<thinking>` tag, then parse it.",
        "Wrap it in a <thinking> tag, then parse it.",
        "The block ends at `</think>`, and the answer follows.",
        "The block ends at </think> and the answer follows.",
        "The block ends at </think>.",
        'Split on "</think>" first.',
        "Close it with </think>",
        "<think> is the tag that opens it.",
        "It writes <think>a plan</think> first.",
        "It writes <think>a plan</think>\nThen it answers.",
        "Like this:\n\n```xml\n<think>\nplan\n</think>\n```\n\nThat is all.",
        "Cut off in code:\n```\nplan\n</think>\nmore",
        "Use this form:\n<thinking>\nyour plan\n</thinking>",
        "用</think>标签结束。",
    ],
)
def test_a_tag_that_the_answer_mentions_stays(text):
    assert without_reasoning(text) == text


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>plan</think>Hello", "Hello"),
        ("\n<Thinking>\nplan with ``` in it\n</Thinking>\n\nHello", "Hello"),
        ("<think>a</think>\n<think>b</think>\nHello", "Hello"),
        ("Okay, they greet me.\n</think>\n\nHello", "Hello"),
        ("They greet me. </think> Hello", "Hello"),
        ("他在问好。</think>你好", "你好"),
        ("<think>plan</think>End it with `</think>`.", "End it with `</think>`."),
        ("plan\n</think>\nIt ends with </think>.", "It ends with </think>."),
        ("Hello.\n\n<think>What else?</think>\nBye.", "Hello.\n\n\nBye."),
        ("<thought>plan</thought>Hello", "Hello"),
        ("<reasoning>plan</reasoning>Hello", "Hello"),
        ("<think>cut off before its end", ""),
        ("<think> the plan begins in lower case</think>Hello", "Hello"),
    ],
)
def test_reasoning_goes(text, answer):
    assert without_reasoning(text) == answer


@pytest.mark.parametrize(
    ("text", "posted"),
    [
        (r'bot: "a\nb \"c\""', 'a\nb "c"'),
        ('"The Bot": "a\nb"', "a\nb"),
        ('@BOT: "cut off', "cut off"),
        ('alice: "a quotation"', 'alice: "a quotation"'),
        ('bot: "one" and "two"', '"one" and "two"'),
        ("The Bot: Try again.", "Try again."),
        ("**The Bot:** Try again.", "Try again."),
        ("The Bot:\nTry again.", "Try again."),
        ("The Bot is my name: hello", "The Bot is my name: hello"),
        ("bot:8080 is the address", "bot:8080 is the address"),
        ("bot", "bot"),
    ],
)
def test_only_the_bots_own_imitation_of_a_history_line_is_unwrapped(text, posted):
    assert without_attribution(text, ("bot", "The Bot")) == posted


@pytest.mark.parametrize(
    ("text", "is_untagged", "reply"),
    [
        ("<thought>a plan</thought>Hello there", False, "Hello there"),
        ("A plan.\n</thought>\nHello there", True, "Hello there"),
        ("Help Desk: Hello there", False, "Hello there"),
        ("**Help Desk:** Hello there", False, "Hello there"),
        ('"Help Desk": "Hello there"', False, "Hello there"),
        ("Help Desk: NO_RESPONSE", False, ""),
    ],
)
def test_each_preview_is_a_start_of_the_reply(text, is_untagged, reply):
    shown = [
        previewable(text[:length], ["Help Desk"], reasons_untagged=is_untagged)
        for length in range(len(text) + 1)
    ]

    assert [preview for preview in shown if not reply.startswith(preview)] == []
    assert shown[-1] == reply


def test_a_tag_that_untagged_reasoning_mentions_does_not_end_it():
    assert previewable("I could write a <think> tag, or", [], reasons_untagged=True) == ""
