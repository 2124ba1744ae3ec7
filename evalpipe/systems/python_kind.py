"""A system that is a Python function."""

from dataclasses import replace

from evalpipe.calls.model import Bill
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.replies import from_value
from evalpipe.systems.view import View
from evalpipe.tasksets.output import Output


class PythonKind(Kind):
    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        function = run.function(self.config.python or "", self.where)

        async def answer(item: View, _: Bill) -> Output:
            value, latency_ms = await run.pacer.attempt(lambda: function(item))
            return replace(from_value(value), latency_ms=latency_ms)

        return answer, Secrets()
