"""The examples in the docs, so that tests can run them."""

import re
from pathlib import Path


def examples(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found
