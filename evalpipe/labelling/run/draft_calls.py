"""Puts prompts about notes to a judge's model, through the call runner. A reply that cannot be read is not kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.forecast import REPLY_LIMITS, Prompts, forecast
from evalpipe.calls.headers import identifying_decoding
from evalpipe.calls.journal import OF_ALL_NOTES, Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Bill, Model
from evalpipe.calls.prompt_cache import PromptPrefix, plain_messages
from evalpipe.calls.route import route_to
from evalpipe.calls.runner import Ask, Call, Callee, Run, run_calls, unanswered
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.identity import digest
from evalpipe.labelling.drafting.prompts import Prompt
from evalpipe.store.workspace import Workspace

_LEAST_REPLY_LIMIT = 2000
_REMINDER = "\n\nReply with one JSON object in the form that was asked for, and nothing else."
_PURPOSE = "rubric draft"
"""The calls' tokens are recorded under this name, so that they do not change the estimates of the judge's own."""


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    read: Callable[[str], object]
    """It returns None for a reply that cannot be used."""
    unusable: str
    """What such a reply lacks. It may well be valid JSON."""


class Drafter:
    def __init__(self, workspace: Workspace, judge_name: str | None) -> None:
        """Take the named judge's model, or else the gate's, or else that of the first judge that has one."""
        models = {name: judge for name, judge in workspace.config.judges.items() if judge.kind == "model"}
        if not models:
            raise EvalpipeError(
                f"A draft is written by a judge's model, and {CONFIG_FILE} has none. "
                "Add one, as in judges: {j1: {model: openai/gpt-5.4-mini}}."
            )
        name = judge_name or next(name for name in [workspace.config.gate.judge, *models] if name in models)
        if name not in models:
            raise EvalpipeError(f'There is no judge "{name}" that calls a model. {suggest(name, models)}')
        # A judge's settings are made for a verdict of one line.
        decoding = {
            key: max(value, _LEAST_REPLY_LIMIT) if key in REPLY_LIMITS and isinstance(value, int) else value
            for key, value in models[name].decoding.items()
            if key != "response_format"
        }
        self._workspace, self._where = workspace, f"judges.{name}"
        self._config = models[name].model_copy(update={"decoding": decoding})
        self.model = self._config.model or name

    def ask(self, questions: Sequence[Question], call_usage: CallUsage) -> list[str | Missing]:
        callee = Callee("judge", self._where, self._config, self._prepare, self._forecast)
        answers = run_calls(self._workspace, callee, self._calls(questions), call_usage)
        replies = [answer.value if isinstance(answer.value, Missing) else answer.value["reply"] for answer in answers]
        call_usage.missing.update(reply.why for reply in replies if isinstance(reply, Missing))
        return replies

    def estimate(self, questions: Sequence[Question]) -> Estimate:
        """Estimate what `ask` would still pay for."""
        calls = unanswered(self._workspace, self._calls(questions))
        return self._forecast([call.request for call in calls]) if calls else Estimate()

    def _calls(self, questions: Sequence[Question]) -> list[Call[Question]]:
        config = self._config
        model = [
            route_to(config, self._where).identity,
            identifying_decoding(config.decoding, self._where),
            config.version,
        ]
        return [
            Call(digest(model, question.prompt.instructions, question.prompt.data), OF_ALL_NOTES, question)
            for question in questions
        ]

    def _prepare(self, run: Run) -> Ask[Question]:
        model = Model(run, self._config, self._where, system_id=_PURPOSE)

        async def ask(question: Question) -> Answer:
            prompt, bill = question.prompt, Bill()
            # The very same request would often get the very same reply.
            for reminder in ("", _REMINDER):
                messages = plain_messages(PromptPrefix(prompt.instructions), prompt.data + reminder)
                try:
                    reply = model.secrets.hide((await model.complete(messages, bill, prompt.schema)).text)
                except (Failed, Transient) as failure:
                    return Answer(Missing(model.secrets.hide(str(failure))), bill.usd)
                if question.read(reply) is not None:
                    return Answer({"reply": reply.encode(errors="replace").decode()}, bill.usd)
            return Answer(Missing(question.unusable), bill.usd)

        return ask

    def _forecast(self, questions: Sequence[Question]) -> Estimate:
        prompts = [question.prompt for question in questions]
        prefixes = [PromptPrefix(prompt.instructions) for prompt in prompts]
        foreseen = Prompts(
            prefixes,
            lambda place: plain_messages(prefixes[place], prompts[place].data),
            lambda: sum(prompt.usual_reply_tokens for prompt in prompts) / len(prompts),
            schema=orjson.dumps(prompts[0].schema).decode(),
        )
        return forecast(self._workspace, self._config, self._where, foreseen, _PURPOSE)
