"""Finds wordings that make raters disagree, or that spend a judge on what code can decide. It reads English only."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evalpipe.config.rules import Dimension
from evalpipe.errors import either

_OVERALL_NAME = re.compile(r"overall.*|quality|score|rating|good(ness)?")
_OVERALL_QUESTION = re.compile(r"\boverall\b|\bhow good is (the|this) \w+\W*$|\bis (the|this) \w+ (any )?good\W*$")
_PRAISE_OR_BLAME = re.compile(
    r"(?:(?:it|this|the|a|an|is|was|and|or|not|very|quite|fairly|somewhat|mostly|slightly|extremely|really|highly|"
    r"moderately|partly|below|above|answer|output|response|reply|quality|awful|terrible|bad|poor|weak|low|fair|ok|okay|"
    r"average|medium|mediocre|neutral|decent|fine|good|great|high|strong|excellent|outstanding|perfect|wrong|"
    r"(?:un|in|ir)?(?:acceptable|adequate|satisfactory|helpful|clear|relevant|accurate|correct|coherent|fluent|"
    r"appropriate|useful|natural|polite))\b\W*)+"
)
_FOR_CODE = {
    r"\b(valid|well.formed|parsable|parseable) json\b|\bparses? as json\b|\bjson schema\b": "the json_schema check",
    r"\b(contain|leak|reveal|include|free of)\w* (any )?(pii|personal (data|information))\b": "the no_pii check",
    r"^(does|did) (it|the \w+) refuse( to answer)?\W*$|^is (it|the \w+) a refusal\W*$": "the no_refusal check",
    r"\b(under|over|than|most|least|within|exceed|exactly) \d+ (words|characters|lines|tokens)\b": "`python`",
}


@dataclass(frozen=True, slots=True)
class Advice:
    dimension: str
    kind: str
    """It is overall, adjectives or decidable."""
    message: str


def lint(rubric: Mapping[str, Dimension]) -> list[Advice]:
    return [
        Advice(name, kind, message)
        for name, dimension in rubric.items()
        if not dimension.is_computed
        for kind, message in _findings(name, dimension)
    ]


def _findings(name: str, dimension: Dimension) -> Iterator[tuple[str, str]]:
    question = dimension.question.strip().casefold()
    if _OVERALL_NAME.fullmatch(name.casefold()) or _OVERALL_QUESTION.search(question):
        yield "overall", f"{name} is one overall score, which hides what failed. Give each way to fail a dimension."
    vague = [
        label
        for label, text in dimension.anchors.items()
        if _PRAISE_OR_BLAME.fullmatch(text.strip().casefold()) or text.strip(" .").casefold() == label.casefold()
    ]
    if vague:
        yield "adjectives", f"{name} has only adjectives for {either(vague, 'and')}. Say what one can see or count."
    for pattern, means in _FOR_CODE.items():
        if re.search(pattern, question):
            yield "decidable", f"{name} asks what code can decide, exactly and for nothing. Use {means} for it."
