"""A system that is a prompt and a model."""

import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import orjson

from evalpipe.calls.completion import Messages
from evalpipe.calls.forecast import Prompts, forecast
from evalpipe.calls.model import Bill, Model
from evalpipe.calls.prompt_cache import PromptPrefix
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tokens import tokens_in
from evalpipe.calls.usage import Estimate
from evalpipe.conversations.messages import text_of
from evalpipe.conversations.sending_media import with_media
from evalpipe.store.workspace import Workspace
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.system import System, tools_of
from evalpipe.systems.templates import Template, messages_for
from evalpipe.systems.tool_loop import ToolLoop, output_of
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

        by_tools: dict[str, Model] = {}

        async def answer(item: Item, messages: Messages, bill: Bill) -> Output:
            if (tools := self._tools_json(item)) not in by_tools:
                by_tools[tools] = model.offered(item.tools if self._tools is None else None)
            if self.config.max_tool_rounds:
                loop = ToolLoop(by_tools[tools], self.config.max_tool_rounds, run.journal, self.rules)
                return await loop.run(item, messages, bill)
            return output_of(await by_tools[tools].complete(with_media(messages, item.media), bill), bill)

        return answer, model.secrets

    def estimate(self, requests: Sequence[tuple[Item, Any]], like: Sequence[Output]) -> Estimate:
        """A tool loop is priced as if it made the logged calls, one in each round."""
        rounds = [min(len(item.tool_results or ()), self.config.max_tool_rounds) + 1 for item, _ in requests]
        sent, tools, prefixes = [], [], []
        for (item, messages), count in zip(requests, rounds, strict=True):
            results = [
                {"role": "tool", "content": orjson.dumps(call).decode()}
                for call in (item.tool_results or [])[: count - 1]
            ]
            sent += [with_media([*messages, *results[:made]], item.media) for made in range(count)]
            tools += [self._tools_json(item)] * count
            has_prompt = messages and messages[0].get("role") == "system"
            prefixes += [PromptPrefix(tools[-1] + text_of(messages[0]["content"]) if has_prompt else tools[-1])] * count
        per_output = len(sent) / max(len(requests), 1)
        prompts = Prompts(prefixes, sent.__getitem__, lambda: _reply_tokens(like) / per_output, tools.__getitem__)
        by_round = forecast(self.workspace, self.config, self.where, prompts, self.system.system_id)
        costs = iter(by_round.each_usd)
        each_usd = tuple(sum(islice(costs, count)) for count in rounds) if by_round.each_usd else ()
        return Estimate(len(requests), by_round.cost_usd, each_usd, min(by_round.guessed, len(requests)))

    def _tools_json(self, item: Item) -> str:
        tools = item.tools if self._tools is None else self._tools
        return sys.intern(orjson.dumps(tools).decode()) if tools else ""


def _reply_tokens(like: Sequence[Output]) -> float:
    """Return the mean length of a reply. A model's own count is preferred, as it includes its reasoning."""
    counts = [
        output.usage["tokens"]["completion"]
        if output.usage
        else tokens_in((output.text or "") + (orjson.dumps(output.tool_calls).decode() if output.tool_calls else ""))
        for output in like[:: len(like) // 1000 + 1]
    ]
    return sum(counts) / len(counts) if counts else _USUAL_REPLY_TOKENS
