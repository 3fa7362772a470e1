"""reStructuredText as HTML. What only Sphinx understands keeps its text."""

import re
from typing import Any

from docutils import core, nodes
from docutils.parsers.rst import Directive, directives, languages

_DIRECTIVE = re.compile(r"^ *\.\. +([\w:-]+)::", re.MULTILINE)
_ROLE = re.compile(r":[\w:-]{1,40}:`[~!]?([^`<]{1,200}?)(?:\s*<[^`]{0,200}>)?`")
_OPTION = re.compile(r":[\w-]+:( |$)")
_LISTINGS = {"code", "code-block", "sourcecode", "doctest", "testcode"}
_WITHOUT_TEXT = {"toctree", "index", "highlight", "literalinclude", "currentmodule", "contents"}
_WITHOUT_TEXT |= {"sectionauthor", "moduleauthor", "testsetup", "testcleanup"}
# By default a document could include any file of ours, or fetch a URL.
_SETTINGS = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True}
_QUIET = {"report_level": 5, "halt_level": 5, "doctitle_xform": False, "initial_header_level": 1}


class _Plain(Directive):  # type: ignore[misc]
    has_content = True

    def run(self) -> list[Any]:
        if self.name in _WITHOUT_TEXT:
            return []
        if self.name in _LISTINGS:
            body = self.block_text.partition("\n\n")[2]
            return [nodes.literal_block(text=body)]
        for number in reversed(range(len(self.content))):
            if _OPTION.match(self.content[number]) and "" not in self.content[:number]:
                del self.content[number]
        container = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, container)
        return [container]


def rst_as_html(text: str) -> str:
    known = languages.get_language("en").directives.keys() - _LISTINGS - _WITHOUT_TEXT
    for name in set(_DIRECTIVE.findall(text)) - known:
        directives.register_directive(name.lower(), _Plain)
    plain = _ROLE.sub(r"``\1``", text)
    return str(
        core.publish_parts(plain, writer="html5", settings_overrides=_SETTINGS | _QUIET)["body"]
    )
