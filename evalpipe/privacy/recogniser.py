"""Finds unlisted names and addresses with a local model. No text leaves the machine."""

import re
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.addresses import find_addresses
from evalpipe.privacy.local_models import local_model
from evalpipe.privacy.mention import Mention

DEFAULT_MODEL = "dslim/distilbert-NER"

_PERSON = ("PER", "PERSON")
_PLACE = ("LOC", "LOCATION", "GPE")
# With capitals of our own making, ordinary words look like names too.
_SURE = 0.9
# Models are trained on sentences, and miss names in a longer text well before their window is full.
_PASSAGE = re.compile(r".{1,400}\Z|.{1,400}(?:[a-z]{3}[.!?]\s|\n|。)|.{1,400}\s|.{1,400}", re.DOTALL)
_OVERLAP_TOKENS = 32


class Recogniser:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._lock = threading.Lock()
        # A prompt or a document recurs in many items.
        self.find = lru_cache(maxsize=1024)(self._find)

    def _find(self, text: str) -> tuple[Mention, ...]:
        """Return the names and addresses in the text, each with its own text as the value."""
        if not any(map(str.isalpha, text)):
            return ()
        entities = self._entities(text)
        addresses = list(find_addresses(text, {at for span in _spans(entities, _PLACE) for at in range(*span)}))
        names = _whole_names(text, entities)
        if " " in text and text[1:].islower():
            # Models lean on capitals, and many people type none.
            recased = self._entities(re.sub(r"(?<![\w'’])\w", _capital, text))
            names += _spans([entity for entity in recased if entity["score"] >= _SURE], _PERSON)
        # A street may be named after somebody.
        names = [name for name in names if not any(start <= name[0] < end for start, end in addresses)]
        spans = [("address", span) for span in addresses] + [("contact", span) for span in names]
        return tuple(Mention(kind, start, end, text[start:end]) for kind, (start, end) in spans)

    def _entities(self, text: str) -> Any:
        with self._lock:  # a tokeniser serves one thread at a time
            return [
                entity | {"start": passage.start() + entity["start"], "end": passage.start() + entity["end"]}
                for passage in _PASSAGE.finditer(text)
                for entity in self._pipeline(passage[0])
            ]


def _capital(letter: re.Match[str]) -> str:
    return letter[0].upper()[0]


def _spans(entities: Any, labels: tuple[str, ...]) -> list[tuple[int, int]]:
    return [(entity["start"], entity["end"]) for entity in entities if entity["entity_group"] in labels]


def _whole_names(text: str, entities: Any) -> list[tuple[int, int]]:
    """Join adjacent entities into one name if any is a person, as models often take half of a name for a place."""
    runs: list[list[Any]] = []
    for entity in entities:
        if runs and text[runs[-1][-1]["end"] : entity["start"]] in ("", " "):
            runs[-1].append(entity)
        else:
            runs.append([entity])
    return [(run[0]["start"], run[-1]["end"]) for run in runs if _spans(run, _PERSON)]


@cache
def recogniser(model: str, root: Path) -> Recogniser:
    """Load a model: `default`, a folder, or a name on the Hugging Face Hub. Only weights are loaded, never code."""
    name = DEFAULT_MODEL if model == "default" else model
    with local_model(name, root, key="privacy.model", extra="names", kind="token-classification") as folder:
        import transformers

        pipeline = transformers.pipeline(
            "token-classification",
            folder,
            aggregation_strategy="first",
            stride=_OVERLAP_TOKENS,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        )
    if not any(label.rpartition("-")[2] in _PERSON for label in pipeline.model.config.id2label.values()):
        raise EvalpipeError(f"privacy.model: {name} has no label PER or PERSON, so it finds no name. Choose another.")
    return Recogniser(pipeline)
