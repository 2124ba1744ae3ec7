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
from evalpipe.systems.replies import plain_json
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
            output = Output(reply.text, tool_calls=plain_json(reply.tool_calls), latency_ms=reply.latency_ms)
            error = None if output.answered else reply.why_empty
            return replace(output, error=error, cost_usd=bill.usd, usage=bill.usage, finish_reason=reply.finish_reason)

        return answer, model.secrets

    def estimate(self, requests: Sequence[Any], like: Sequence[Output]) -> Estimate:
        tools = orjson.dumps(self._tools).decode() if self._tools else ""
        firsts: Messages = [messages[0] if messages else {} for messages in requests]
        prefixes = [
            PromptPrefix(tools + text_of(message["content"]) if message.get("role") == "system" else tools)
            for message in firsts
        ]
        prompts = Prompts(prefixes, requests.__getitem__, lambda: _reply_tokens(like), tools)
        return forecast(self.workspace, self.config, self.where, prompts, self.system.system_id)


def _reply_tokens(like: Sequence[Output]) -> float:
    """Return the mean length of a reply. A model's own count is preferred, as it includes its reasoning."""
    counts = [
        output.usage["tokens"]["completion"]
        if output.usage
        else tokens_in((output.text or "") + (orjson.dumps(output.tool_calls).decode() if output.tool_calls else ""))
        for output in like[:: len(like) // 1000 + 1]
    ]
    return sum(counts) / len(counts) if counts else _USUAL_REPLY_TOKENS
