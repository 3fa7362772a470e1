"""Where CommonMark misreads what people and models write: emphasis in Chinese, Japanese and
Korean, the underscores of names in code, and tracebacks."""

import re
import types
import unicodedata

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

_CJK = "\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef"
_IS_CJK = re.compile(f"[{_CJK}]").match
_STARS = re.compile(r"\*+")

_KINDS = (int, list, dict, type, types.FunctionType, types.ModuleType, types.CoroutineType)
_SPECIAL_NAMES = {name for kind in _KINDS for name in dir(kind) if name.startswith("__")}
_OTHERS = """main file all path slots version future pycache enter exit aenter aexit next getattr
    post_init spec package author tests proto"""
_SPECIAL_NAMES |= {f"__{name}__" for name in _OTHERS.split()}
_NAME_IN_CODE = re.compile(
    rf"""
    \\?(?:{"|".join(sorted(_SPECIAL_NAMES))})(?![a-z0-9])  # __init__, also in a Windows path
    | (?:(?<=/)|(?<=\w\.)) _+[a-z]\w*                      # pkg/_internal, self._secret
    | (?<!\\) _+[a-z]\w* (?=\.[a-z]|\(\)|/\w)              # _private.py, _run(), _internal/x
    | (?<=[A-Za-z:]) \\_\w+ (?=\\[A-Za-z0-9])              # app\_internal\x
    """,
    re.ASCII | re.VERBOSE,
)
_TRACEBACK = re.compile(r'Traceback \(most recent call last\):|File "[^"\n]+", line \d+, in ')

_CODE_OR_ADDRESS = r"```[\s\S]*?(?:```|\Z)|`[^`\n]*`|https?://\S+|^(?:[ ]{4}|\t)[^-*\d\n].*"
# Bold words, with the punctuation at their start and at their end apart.
_BOLD = re.compile(
    rf"({_CODE_OR_ADDRESS})|\*\*([^\w\s*`\[]{{0,5}})(\w[^*\n]{{0,500}}?)([^\w\s*`\]]{{0,5}})\*\*"
)
_NAMES_IN_PROSE = re.compile(
    rf"({_CODE_OR_ADDRESS})|(?<!\w(?=_))(?:{_NAME_IN_CODE.pattern})",
    _NAME_IN_CODE.flags | re.MULTILINE,
)


def as_people_write(parser: MarkdownIt) -> None:
    """A plugin for markdown-it."""
    parser.inline.ruler.before("escape", "name_in_code", _name_in_code)
    parser.inline.ruler.before("emphasis", "stars_in_cjk", _stars_in_cjk)
    parser.block.ruler.before("lheading", "traceback", _traceback, {"alt": ["paragraph"]})


def for_strict_parser(markdown: str) -> str:
    """Reworded so that a parser which takes no plugin shows the same text."""

    def with_punctuation_outside(found: re.Match[str]) -> str:
        around = markdown[max(found.start() - 1, 0) : found.end() + 1]
        if found[1] or "](" in found[0] or not any(map(_IS_CJK, around)):
            return found[0]
        return f"{found[2]}**{found[3]}**{found[4]}"

    def escaped(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"[\\_]", r"\\\g<0>", found[0])

    return _NAMES_IN_PROSE.sub(escaped, _BOLD.sub(with_punctuation_outside, markdown))


def _name_in_code(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "_\\":
        return False
    # The parser comes here at each underscore, so the look ahead must be short.
    found = _NAME_IN_CODE.match(state.src, state.pos, min(state.posMax, state.pos + 100))
    if not found:
        return False
    state.pending += "" if silent else found[0]
    state.pos = found.end()
    return True


def _stars_in_cjk(state: StateInline, silent: bool) -> bool:
    """Beside punctuation CommonMark wants a space, which these scripts do not write."""
    if silent or not (stars := _STARS.match(state.src, state.pos, state.posMax)):
        return False
    before = state.src[stars.start() - 1] if stars.start() else " "
    after = state.src[stars.end()] if stars.end() < state.posMax else " "
    sides = (before, after)
    if not any(map(_IS_CJK, sides)) or before.isspace() or after.isspace():
        return False
    # After an opening bracket they can only open, and before a closing one only close.
    can_open = unicodedata.category(after) not in ("Pe", "Pf")
    can_close = unicodedata.category(before) not in ("Ps", "Pi")
    for _ in stars[0]:
        state.push("text", "", 0).content = "*"
        at = len(state.tokens) - 1
        state.delimiters.append(Delimiter(ord("*"), len(stars[0]), at, -1, can_open, can_close))
    state.pos = stars.end()
    return True


def _traceback(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Its indented lines and the error below them are shown as a listing."""
    if not _TRACEBACK.match(state.src, state.bMarks[start] + state.tShift[start]):
        return False
    if silent:
        return True
    line = start + 1
    while line < end and not state.isEmpty(line) and state.sCount[line] >= state.blkIndent:
        line += 1
        is_frame = _TRACEBACK.match(state.src, state.bMarks[line - 1] + state.tShift[line - 1])
        if state.sCount[line - 1] == state.blkIndent and not is_frame:
            break
    token = state.push("code_block", "code", 0)
    token.content = state.getLines(start, line, state.blkIndent, False) + "\n"
    token.map, state.line = [start, line], line
    return True
