import pytest

from botworker.providers.answer import without_attribution, without_reasoning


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
        ('bot: "one" and "two"', 'bot: "one" and "two"'),
        ("bot", "bot"),
    ],
)
def test_only_the_bots_own_imitation_of_a_history_line_is_unwrapped(text, posted):
    assert without_attribution(text, ("bot", "The Bot")) == posted
