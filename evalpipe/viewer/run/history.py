"""The history of attempts and the list of verdicts. The scores and the changes are those of `evalpipe history`."""

from dataclasses import dataclass

import numpy as np

from evalpipe.checks.conditions import applies
from evalpipe.config.project import CONFIG_FILE
from evalpipe.gate.decision import ScoreCell
from evalpipe.maintenance.run import history
from evalpipe.privacy.quoted_examples import EXAMPLE
from evalpipe.report.answer import claim_in_words
from evalpipe.stats.scores import Scores
from evalpipe.viewer.address import Address, Page
from evalpipe.viewer.run.reading import Attempt, Reading, Verdict

_PAGE = 25


@dataclass(frozen=True)
class AttemptHistory:
    attempts: list[Attempt]
    """Oldest first."""
    scores: dict[str, dict[str, ScoreCell]]
    """By system and dimension."""
    page: Page[tuple[Attempt, history.Changes | None]]
    """Newest first."""

    def cells_of(self, dimension: str) -> list[ScoreCell]:
        return [cells[dimension] for cells in self.scores.values() if dimension in cells]


def attempts(reading: Reading, address: Address) -> AttemptHistory:
    listed = reading.attempts_of(address.system)
    page = Page.of(listed[::-1], address.page, _PAGE)
    rows = [
        (own, history.changes_between(reading.workspace, own.before.row, own.row) if own.before else None)
        for own in page.rows
    ]
    return AttemptHistory(listed, overall(reading, listed), Page(rows, page.number, page.last, page.total))


def overall(reading: Reading, listed: list[Attempt]) -> dict[str, dict[str, ScoreCell]]:
    scores = history.item_scores(reading.task_set, reading.scoring_judge, [attempt.system_id for attempt in listed])
    for name, dimension in reading.workspace.config.rubric.items():
        if dimension.when:
            # No output is read, so an item of which that leaves the condition unknown still counts as unscored.
            negated, where = f"not ({dimension.when}\n)", f"{CONFIG_FILE}, rubric.{name}.when"
            left_out = np.array(applies(negated, reading.task_set.items, None, where), np.bool_)
            for own in (own for own in scores.values() if name in own):
                own[name] = Scores(own[name].values, own[name].applicable & (own[name].judged | ~left_out))
    return history.overall_scores(reading.task_set, scores)


def verdicts(reading: Reading, address: Address) -> Page[Verdict]:
    ids = {attempt.system_id for attempt in reading.attempts_of(address.system)}
    own = [verdict for verdict in reading.verdicts if not address.system or verdict.candidate_id in ids]
    return Page.of(own, address.page, _PAGE)


def why(verdict: Verdict) -> str:
    """Return a verdict's first reason or else its claim, without the example, which only its report can clean."""
    result = verdict.result
    message = result.reasons[0].message if result.reasons else claim_in_words(result)
    return (
        message[: example.start()].removesuffix(" For example: ") if (example := EXAMPLE.search(message)) else message
    )
