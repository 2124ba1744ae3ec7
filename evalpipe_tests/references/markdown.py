"""What the generated pages share."""

import re


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def anchor(heading):
    """As GitHub makes it.

    >>> anchor("`gate --release`, and systems.NAME")
    'gate---release-and-systemsname'
    """
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def link(text, heading):
    return f"[{text}](#{anchor(heading)})"


def summary_and_details(docstring, what):
    """Split a docstring into its first paragraph and the list of its others, each on one line."""
    summary, *details = (explained(paragraph, what) for paragraph in (docstring or "").split("\n\n"))
    return summary, details


def explained(meaning, what):
    """The meaning on one line. No page is written with a gap in it."""
    if not meaning:
        raise LookupError(f"{what} has no description. Write one line that says what it means.")
    return " ".join(meaning.split())
