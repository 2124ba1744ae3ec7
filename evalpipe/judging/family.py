"""Tells a model's family from its name. A judge tends to favour what a model of its own family wrote."""

import re

from evalpipe.config.base import expand
from evalpipe.config.callables import Callee

_FAMILIES = {
    "gpt": r"(chat)?gpt|o[1-9]\b|codex|^openai$",
    "claude": r"claude|^anthropic$",
    "gemini": r"gemini|(code)?gemma|^google$",
    "llama": r"(code)?llama|^meta$",
    "mistral": r"(mi[sx]|minis|codes|magis|devs|pix)tral",
    "qwen": r"qwen|qwq",
    "command": r"command-[ar]|^cohere$",
    "phi": r"phi(?![a-z])",
    **{name: name for name in ("deepseek", "grok", "glm", "kimi", "granite", "smollm", "olmo", "nova")},
}


def families_in(name: str) -> frozenset[str]:
    """Return the families that a model's name mentions, whoever serves it. An unknown model is a family of its own.

    >>> sorted(families_in("ollama/deepseek-r1-distill-qwen:7b")), sorted(families_in("openai/My-Model"))
    (['deepseek', 'qwen'], ['my-model'])
    """
    model = name.strip().casefold().rpartition("/")[2]
    known = {family for family, pattern in _FAMILIES.items() if re.search(rf"(?<![a-z])(?:{pattern})", model)}
    return frozenset(known or [model])


def families_of(callee: Callee, where: str) -> frozenset[str]:
    """Return the families of a judge or a system. The set is empty if the configuration names no model."""
    name = callee.family or callee.model
    return families_in(expand(name, where)) if name else frozenset()
