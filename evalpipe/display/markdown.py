"""Markdown as HTML that can load nothing, run nothing and lead nowhere. An address is shown as text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Most replies hold none of these, and a report of thousands need not wait for the parser.
_MAY_BE_MARKDOWN = re.compile(r"[*`|]|~~|\]\(|\]:|(?<!\w)_|^[ \t]*(?:[-+>#=]|\d+[.)]\s)", re.MULTILINE)
_PLAIN_TOKENS = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
_BLOCKS = {"p", "ul", "ol", "blockquote", "table", "th", "td"}
_WORD = re.compile(r"[^\W_]+")
_LANGUAGE = re.compile(r"^[ \t]*(?:```|~~~)+[\w+#-]+[ \t]*$", re.MULTILINE)
_LIST_TAG = re.compile(r'<(/?)([ou]l|li)\b(?: start="(\d+)")?')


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


def shows_every_word(text: str, html: Markup) -> bool:
    """Markdown drops a link's title and a row's extra cells, and numbers a list afresh. A fence's language may go.

    >>> [shows_every_word(text, rendered(text)) for text in ("3. Wait\\n4. Pay", "3. Wait\\n7. Pay")]
    [True, False]
    """
    shown = Counter(_WORD.findall(Markup(re.sub("<[^>]*>", " ", html)).unescape()))
    shown.update(_list_numbers(html))
    return Counter(_WORD.findall(_LANGUAGE.sub("", text))) <= shown


def _list_numbers(html: str) -> Iterator[str]:
    """Yield the numbers that a browser writes before the items of ordered lists."""
    open_lists: list[Iterator[int] | None] = []
    for is_end, tag, start in _LIST_TAG.findall(html):
        if tag == "li":
            if not is_end and (numbers := open_lists[-1]):
                yield str(next(numbers))
        elif is_end:
            open_lists.pop()
        else:
            open_lists.append(count(int(start or 1)) if tag == "ol" else None)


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
