"""The one model that tells a text's language. It takes a second to load, so it is loaded when first asked."""

from functools import cache
from typing import Any


@cache
def language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
