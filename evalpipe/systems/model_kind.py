"""A system that is a prompt and a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evalpipe.calls.completion import Messages
from evalpipe.calls.model import Bill, Model, estimate
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tally import Estimate
from evalpipe.config.project import Project
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.output import Output
from evalpipe.systems.replies import as_json
from evalpipe.systems.system import System, tools_of
from evalpipe.systems.templates import Template, messages_for
from evalpipe.tasksets.item import Item

_USUAL_REPLY_TOKENS = 300


class ModelKind(Kind):
    def __init__(self, project: Project, system: System) -> None:
        super().__init__(project, system)
        where = f"{self.config.prompt} ({self.where}.prompt)"
        self._prompt = Template(system.prompt_text, where) if system.prompt_text else None
        self._tools = tools_of(project, self.config, self.where)

    def request(self, item: Item) -> Messages:
        return messages_for(self.project, self._prompt, item)

    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        model = Model(run, self.config, self.where, self._tools)

        async def answer(messages: Messages, bill: Bill) -> Output:
            reply = await model.complete(messages, bill)
            output = Output(reply.text, tool_calls=as_json(reply.tool_calls), latency_ms=reply.latency_ms)
            error = None if output.answered else reply.why_empty
            return replace(output, error=error, cost_usd=bill.usd, usage=bill.usage, finish_reason=reply.finish_reason)

        return answer, model.secrets

    def estimate(self, requests: Sequence[Any]) -> Estimate:
        prompts = ([*messages, *(self._tools or [])] for messages in requests)
        return estimate(self.config, self.where, prompts, _USUAL_REPLY_TOKENS)
