"""Markdown as HTML that can load nothing, run nothing and lead nowhere. An address is shown as text."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Most replies hold none of these, and a report of thousands need not wait for the parser.
_MAY_BE_MARKDOWN = re.compile(r"[*`|]|~~|\]\(|\]:|(?<!\w)_|^[ \t]*(?:[-+>#=]|\d+[.)]\s)", re.MULTILINE)
_PLAIN_TOKENS = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
_BLOCKS = {"p", "ul", "ol", "blockquote", "table", "th", "td"}


def rendered(text: str) -> Markup | None:
    """Return the text as HTML, or None if it has no formatting.

    >>> rendered("**No** ![logo](http://a.example/b.png) <b>"), rendered("2 * 3")
    (Markup('<p dir="auto"><strong>No</strong> [image: logo] (http://a.example/b.png) &lt;b&gt;</p>\\n'), None)
    """
    if not _MAY_BE_MARKDOWN.search(text):
        return None
    parser = _parser()
    blocks = parser.parse(text)
    if all(token.type in _PLAIN_TOKENS for block in blocks for token in (block, *(block.children or ()))):
        return None
    for block in blocks:
        # A reply's headings are not the page's, and a table's alignment would need a style that the page forbids.
        block.attrs.pop("style", None)
        # The language of a fence would become a class.
        block.info = ""
        if block.type.startswith("heading"):
            block.tag, block.attrs = "p", {"class": "heading"} if block.nesting == 1 else {}
        if block.nesting == 1 and block.tag in _BLOCKS:
            block.attrs["dir"] = "auto"
    return Markup(parser.renderer.render(blocks, parser.options, {}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": False, "breaks": True})
    parser.add_render_rule("image", _image)
    parser.add_render_rule("link_open", lambda *_: "<u>")
    parser.add_render_rule("link_close", _link_end)
    return parser


def _image(_: Any, tokens: Sequence["Token"], place: int, *__: Any) -> str:
    return str(escape(f"[image: {tokens[place].content}] ({tokens[place].attrs['src']})"))


def _link_end(_: Any, tokens: Sequence["Token"], place: int, *__: Any) -> str:
    start = next(tokens[before] for before in range(place, -1, -1) if tokens[before].type == "link_open")
    return "</u>" if start.markup == "autolink" else f"</u> ({escape(start.attrs['href'])})"
