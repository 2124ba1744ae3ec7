"""A system that is a Python function."""

from dataclasses import replace

from evalpipe.calls.failures import Failed
from evalpipe.calls.model import Bill
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.errors import EvalpipeError
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.replay import Replay
from evalpipe.systems.replies import from_value
from evalpipe.systems.view import with_tools
from evalpipe.systems.view_type import View
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


class PythonKind(Kind):
    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        function = run.function(self.config.python or "", self.where)

        logs = self.workspace.config.logs

        async def answer(item: Item, view: View, _: Bill) -> Output:
            replay = Replay(item)
            try:
                value, latency_ms = await run.pacer.attempt(
                    lambda: function(with_tools(view, replay.call_tool, item.media))
                )
                output = replace(from_value(value), latency_ms=latency_ms)
            except Failed as failure:
                output = Output(error=str(failure))
            if replay.trajectory and logs and logs.turns == "all":
                raise EvalpipeError(
                    f"{self.where} uses item.call_tool, but with logs.turns: all an item is one step, whose calls get "
                    'no results. Return them as {"tool_calls": [...]}, or remove logs.turns to test whole turns.'
                )
            return replay.added_to(output, may_restate=True)

        return answer, Secrets()
