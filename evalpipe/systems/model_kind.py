"""A system that is a prompt and a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson

from evalpipe.calls.completion import Messages, text_of
from evalpipe.calls.forecast import Prompts, forecast
from evalpipe.calls.model import Bill, Model
from evalpipe.calls.prompt_cache import PromptPrefix
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tokens import tokens_in
from evalpipe.calls.usage import Estimate
from evalpipe.store.workspace import Workspace
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.replies import as_json
from evalpipe.systems.system import System, tools_of
from evalpipe.systems.templates import Template, messages_for
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

_USUAL_REPLY_TOKENS = 300


class ModelKind(Kind):
    def __init__(self, workspace: Workspace, system: System) -> None:
        super().__init__(workspace, system)
        where = f"{self.config.prompt} ({self.where}.prompt)"
        self._prompt = Template(system.prompt_text, where) if system.prompt_text else None
        self._tools = tools_of(workspace, self.config, self.where)

    def request(self, item: Item) -> Messages:
        return messages_for(self.workspace, self._prompt, item)

    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        model = Model(run, self.config, self.where, self._tools, self.system.system_id)

        async def answer(messages: Messages, bill: Bill) -> Output:
            reply = await model.complete(messages, bill)
            output = Output(reply.text, tool_calls=as_json(reply.tool_calls), latency_ms=reply.latency_ms)
            error = None if output.answered else reply.why_empty
            return replace(output, error=error, cost_usd=bill.usd, usage=bill.usage, finish_reason=reply.finish_reason)

        return answer, model.secrets

    def estimate(self, requests: Sequence[Any], like: Sequence[Output]) -> Estimate:
        tools = orjson.dumps(self._tools).decode() if self._tools else ""
        firsts: Messages = [messages[0] if messages else {} for messages in requests]
        openings = [
            PromptPrefix(tools + text_of(one["content"]) if one.get("role") == "system" else tools) for one in firsts
        ]
        prompts = Prompts(openings, requests.__getitem__, lambda: _reply_tokens(like), tools)
        return forecast(self.workspace, self.config, self.where, prompts, self.system.system_id)


def _reply_tokens(like: Sequence[Output]) -> float:
    """A model's own count includes its reasoning."""
    counts = [
        one.usage["tokens"]["completion"]
        if one.usage
        else tokens_in((one.text or "") + (orjson.dumps(one.tool_calls).decode() if one.tool_calls else ""))
        for one in like[:: len(like) // 1000 + 1]
    ]
    return sum(counts) / len(counts) if counts else _USUAL_REPLY_TOKENS
