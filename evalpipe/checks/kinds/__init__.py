"""The kinds of check. Every command imports these, so each imports its libraries only when it runs."""

from evalpipe.checks.kind import KINDS
from evalpipe.checks.kinds import conduct, custom, grounding, language, numbers, prediction, structure, text, tools

__all__ = ["KINDS", "conduct", "custom", "grounding", "language", "numbers", "prediction", "structure", "text", "tools"]
