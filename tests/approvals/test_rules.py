import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from botworker.core.bot import BotSettings
from botworker.platforms.irc.lines import lines_of
from botworker.staff.approvals.arguments import as_shown, code_blocks, code_span
from botworker.tools import catalog
from botworker.tools.entry import ToolEntry

TRICKY = st.text(st.sampled_from('`\n\r"\\*_<>[]()@ \u202e\u200b\u2028\ufe0f\0\x7f\ud800é😀a'))


@given(st.dictionaries(TRICKY, TRICKY | st.lists(TRICKY) | st.integers()), st.integers(1, 200))
def test_what_a_reader_sees_is_exactly_the_arguments(arguments, times):
    arguments = {key: value * times for key, value in arguments.items()}
    blocks = [MarkdownIt().parse(block) for block in code_blocks(as_shown(arguments))]

    assert {token.type for block in blocks for token in block} == {"fence"}
    seen = "".join(block[0].content.removesuffix("\n") for block in blocks)
    assert (json.loads(seen), seen.replace("\n", "").isprintable()) == (arguments, True)


def test_irc_cuts_nothing_off_and_a_name_stays_text():
    for arguments in ({"text": "😀" * 4000}, {"items": list(range(11))}, {"n": list(range(300))}):
        lines = [one for b in code_blocks(as_shown(arguments)) for one in lines_of(b, 300)]
        assert json.loads("".join(lines)) == arguments
    assert code_span("a` [b](c)\n@d") == "`a\\u0060 [b](c) @d`"


@pytest.mark.parametrize(
    ("written", "search", "close"),
    [
        (["t.*"], "none", "moderator"),
        ([{"name": "t", "approval": "member"}], "member", "member"),
        ([{"name": "t.*", "approval": "member"}, "t.close"], "member", "member"),
        (
            [{"name": "t.*", "approval": "member"}, {"name": "t.close", "approval": "None"}],
            "member",
            "none",
        ),
        (
            [{"name": "t.*", "approval": "none"}, {"name": "t", "approval": "member"}],
            "member",
            "member",
        ),
    ],
)
def test_the_narrowest_entry_sets_a_tools_rule(written, search, close):
    own = {"t.search": "none", "t.close": "moderator"}
    tools = [ToolEntry(id, "t", "", {}, None, None, approval=rule) for id, rule in own.items()]

    granted = catalog.granted(BotSettings(tools=written).grants, catalog.Source("t", "mcp", tools))

    assert [tool.approval for tool in granted] == [search, close]
