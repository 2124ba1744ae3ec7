"""A model's tool loop, on the results in the log. A killed run goes on from the last round that it finished."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from evalpipe.calls.completion import Completion, Messages
from evalpipe.calls.failures import Failed
from evalpipe.calls.journal import Answer, Journal
from evalpipe.calls.model import Bill, Model
from evalpipe.calls.prices import Usage
from evalpipe.calls.runner import CALL_KEY
from evalpipe.calls.usage import total_cost
from evalpipe.conversations.finish_reasons import means_cut_short
from evalpipe.conversations.sending_media import with_media
from evalpipe.identity import digest
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.systems.replay import Replay
from evalpipe.systems.replies import plain_json
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def output_of(reply: Completion, bill: Bill) -> Output:
    output = Output(
        reply.text, tool_calls=plain_json(reply.tool_calls), latency_ms=reply.latency_ms, served_model=reply.model
    )
    error = None if output.answered else reply.why_empty
    return replace(output, error=error, cost_usd=bill.usd, usage=bill.usage, finish_reason=reply.finish_reason)


@dataclass(frozen=True)
class ToolLoop:
    model: Model
    max_rounds: int
    journal: Journal
    rules: PrivacyRules

    async def run(self, item: Item, messages: Messages, bill: Bill) -> Output:
        """Ask until a reply calls no tool. An outage in any round raises Transient."""
        replay, latency_ms, rounds = Replay(item), 0.0, 0
        while True:
            try:
                reply = await self._ask(item, messages, bill)
            except Failed as failure:
                return replay.added_to(Output(error=str(failure), cost_usd=bill.usd, usage=bill.usage))
            latency_ms += reply.latency_ms
            output = replace(output_of(reply, bill), latency_ms=latency_ms)
            if not output.tool_calls or means_cut_short(reply.finish_reason):
                return replay.added_to(output)
            if rounds == self.max_rounds:
                error = f"it was still calling tools when max_tool_rounds ({rounds}) was reached"
                return replay.added_to(replace(output, error=error))
            rounds += 1
            replay.note(reply.text)
            results = [replay.call_tool(call["name"], call["arguments"]) for call in output.tool_calls]
            messages = [*messages, *_answered(reply.message, results, len(messages))]

    async def _ask(self, item: Item, messages: Messages, bill: Bill) -> Completion:
        """Each round has a bill of its own, so that forecasts learn the tokens of one request."""
        key, own = digest(CALL_KEY.get(), messages), Bill()
        try:
            if known := self.journal.answers([key]).get(key):
                assert isinstance(known.value, dict)
                own = Bill(known.cost_usd, known.value["usage"] and Usage(**known.value["usage"]))
                return Completion(usage=own.tokens, **known.value["context"])
            reply = await self.model.complete(with_media(messages, item.media), own)
            said = {name: getattr(reply, name) for name in ("text", "tool_calls", "message")}
            if reply.tool_calls and self._may_be_stored(said, item):
                facts = {"finish_reason": reply.finish_reason, "latency_ms": reply.latency_ms}
                value = {"context": plain_json(said | facts), "usage": own.tokens and asdict(own.tokens)}
                self.journal.write(key, [item.item_id], Answer(value, own.usd))
            return reply
        finally:
            bill.usd = total_cost(bill.usd, own.usd)
            bill.tokens = bill.tokens and own.tokens and bill.tokens + own.tokens

    def _may_be_stored(self, said: dict[str, Any], item: Item) -> bool:
        """A reply must be sent back as it came, so one that holds personal data or a secret is not journalled."""
        clean = Pseudonymiser(None, rules=self.rules).clean(said, item.content)
        return bool(clean == said) and not self.model.secrets.take_out(said)[1]


def _answered(message: dict[str, Any], results: list[str], place: int) -> Messages:
    """Return the model's message and the results of its calls. It keeps its reasoning, which providers want back."""
    calls = [
        call | {"id": call.get("id") or f"c{place:04}{number:04}"} for number, call in enumerate(message["tool_calls"])
    ]
    sent_back = {"content": None} | {key: value for key, value in message.items() if value}
    return [
        sent_back | {"role": "assistant", "tool_calls": calls},
        *(
            {"role": "tool", "tool_call_id": call["id"], "content": result}
            for call, result in zip(calls, results, strict=True)
        ),
    ]
