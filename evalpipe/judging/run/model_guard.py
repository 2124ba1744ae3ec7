"""A reply from another model than the judge's own is a missing judgment, and is asked for again by the next run."""

from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.runner import Ask
from evalpipe.judging.case import Case
from evalpipe.judging.run import served_models
from evalpipe.judging.served_model import ServedModel, on_change
from evalpipe.store.workspace import Workspace

_MOST_REFUSED_IN_A_ROW = 8


class ModelGuard:
    """Holds the replies of one run to the judge's model."""

    def __init__(self, workspace: Workspace, judge: str, served: ServedModel) -> None:
        self._workspace, self._judge, self._served = workspace, judge, served_models.reloaded(workspace, served)
        self._other_model: str | None = None
        self._has_own_reply = False
        self._refused_in_a_row = 0

    def around(self, ask: Ask[Case], pacer: Pacer) -> Ask[Case]:
        """Keep another model's replies out of the journal, and stop paying once no other reply comes."""

        async def guarded(case: Case) -> Answer:
            answer = self.admit(await ask(case), fresh=True)
            if isinstance(answer.value, Missing) and self._refused_in_a_row >= _MOST_REFUSED_IN_A_ROW:
                pacer.outage = answer.value.why
            return answer

        return guarded

    def admit(self, answer: Answer, *, fresh: bool = False) -> Answer:
        """Return the answer, or a missing one if another model gave it.

        An answer that is not `fresh` may be journalled.
        """
        model = None if isinstance(answer.value, Missing) else answer.value.get("model")
        if model is None:
            return answer
        if self._served.model is None:
            served_models.record(self._workspace, self._served, model)
            # Another process may have recorded a model first.
            self._served = served_models.reloaded(self._workspace, self._served)
        if model == self._served.model:
            if fresh:
                self._has_own_reply, self._refused_in_a_row = True, 0
            return answer
        self._other_model = model
        self._refused_in_a_row += fresh
        return Answer(Missing(on_change(self._judge, self._served.model, model)), answer.cost_usd)

    def record(self) -> None:
        """Store that the model has changed, or that it has changed back."""
        answering = self._other_model or (self._served.model if self._has_own_reply else None)
        if answering and self._other_model != self._served.changed_to:
            served_models.record(self._workspace, self._served, answering)
