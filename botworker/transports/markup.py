"""Markdown as HTML that is safe to put into a page."""

from markdown_it import MarkdownIt

# No images: a prompt could make a model leak a conversation through an image's address.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)


def safe_html(markdown: str) -> str:
    html: str = _MARKDOWN.render(markdown)
    return html


# The parser compiles its rules on first use, and that is not thread-safe.
safe_html("> *a* [b](c)\n\n- d\ne\n\n[f]: g")
