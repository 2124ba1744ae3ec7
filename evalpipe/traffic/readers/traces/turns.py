"""Works out a trace's turn: the assistant's messages and the tools' results between the question and the answer.

What a model was later sent is the best record of what happened before, so each prompt corrects the turn so far. The
tools' spans supply only the results that no prompt holds.
"""

from dataclasses import dataclass, field
from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.messages import Message, after_last_turn, as_text, tool_calls_in
from evalpipe.traffic.readers.traces.exchange import last_turn
from evalpipe.traffic.readers.traces.prompts import prompt_of, system_prompt
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.trace import Trace
from evalpipe.traffic.readers.traces.wrappers import tool_arguments, tool_result

Question = str | list[Message]


@dataclass(eq=False)
class _Round:
    """One message of the assistant, and the results of its tool calls."""

    text: str | None
    calls: list[dict[str, Any]]
    made_by: Span | None = None
    results: dict[int, str] = field(default_factory=dict)
    """By the place of their calls."""
    passed_over: bool = False
    """Whether the model went on to other calls without being shown this one."""

    def take(self, result: Message) -> bool:
        """Give a result to its call, if that is waiting here. Calls with no ids are answered in their order."""
        given = result.get("tool_call_id")
        waiting = [(place, call) for place, call in enumerate(self.calls) if place not in self.results]
        names = {call["function"]["name"] for call in self.calls}
        places = [place for place, call in waiting if given == call["id"]]
        places += [place for place, call in waiting if given in (None, call["function"]["name"])]
        places += [place for place, call in waiting if call["id"] in names and given not in names]
        if places:
            self.results[places[0]] = result["content"] or ""
        return bool(places)

    def messages(self) -> list[Message]:
        reply = {"role": "assistant", "content": self.text} | ({"tool_calls": self.calls} if self.calls else {})
        results = (
            {"role": "tool", "content": content, "tool_call_id": self.calls[place]["id"]}
            for place, content in sorted(self.results.items())
        )
        return [reply, *results]


class Turn:
    def __init__(self, trace: Trace, question: Question, askers: list[Span], answer: str | None) -> None:
        self._trace, self._question, self._answer = trace, question, answer
        self._calls = trace.own_calls or askers[-1:]
        # An input may end in the middle of a turn, with calls and their results.
        self._given = question[after_last_turn(question) :] if isinstance(question, list) else []
        self._rounds: list[_Round] = []
        self._asked = {last_turn(question)}
        for call in self._calls:
            self._follow(call)
        if not any(one.calls for one in self._rounds):
            # An agent's span may have the messages that its calls' spans lack.
            self._rounds = self._new(self._trace.replies(askers[-1]) or [], None)
            if not any(one.calls for one in self._rounds):
                self._rounds = self._as_run()
        self._take_results_of_spans()
        self._rounds = [one for one in self._rounds if one.results or not one.passed_over]
        self._end_with_answer()

    def messages(self) -> list[Message]:
        return [message for one in self._rounds for message in one.messages()]

    def as_steps(self) -> tuple[Question, list[Message]]:
        """Return the input as the model saw it, and the turn with a system message wherever that changes."""
        first = next((one.made_by for one in self._rounds if one.made_by), self._calls[-1])
        system, turn = system_prompt(self._trace, first), []
        sent = self._as_sent(first, system)
        for one in self._rounds:
            own = system_prompt(self._trace, one.made_by) if one.made_by and one.made_by is not first else system
            turn += [*(own if own != system else []), *one.messages()]
            system = own or system
        return sent, turn

    def _as_sent(self, call: Span, system: list[Message]) -> Question:
        question, prompt = self._question, prompt_of(call)
        sent = [{"role": "user", "content": question}] if isinstance(question, str) else question
        prompt = [*prompt[: after_last_turn(prompt)], *self._given]
        if last_turn(prompt) == last_turn(question) and len(_spoken(prompt)) >= len(_spoken(sent)):
            sent = prompt
        if system and any(message not in sent for message in system):
            sent = [*system, *_spoken(sent)]
        return question if isinstance(question, str) and len(sent) == 1 else sent

    def _follow(self, call: Span) -> None:
        prompt = prompt_of(call)
        if call is self._calls[0]:
            self._asked.add(last_turn(prompt))
        # The application may add a user's message of its own in the middle of a turn, such as a reminder.
        places = (at for at, one in enumerate(prompt, 1) if one["role"] == "user" and one["content"] in self._asked)
        since = prompt[max(places, default=after_last_turn(prompt)) :]
        if prompt and not since:
            self._asked.add(last_turn(prompt))
        if prompt:
            # Text that led to no tool call belongs to the turn only if this prompt shows it.
            self._rounds = [one for one in self._rounds if one.calls or one is not self._rounds[-1]]
            self._correct(since)
        replies = self._new(self._trace.replies(call) or [], call)
        if not prompt and replies and replies[0].calls and self._is_unfinished(call):
            last, rest = self._rounds[-1], replies.pop(0)
            last.text = "\n".join(filter(None, (last.text, rest.text))) or None
            last.results |= {len(last.calls) + place: result for place, result in rest.results.items()}
            last.calls += rest.calls
        self._rounds += replies

    def _correct(self, since: list[Message]) -> None:
        seen = self._new(since, None)
        if first := next((one for one in seen if one.calls), None):
            same = [one for one in self._rounds if one.calls and _action(one.calls[0]) == _action(first.calls[0])]
            same.sort(key=lambda one: one.calls[0]["id"] != first.calls[0]["id"])
            start = self._rounds.index(same[0]) if same else len(self._rounds)
            while start and not self._rounds[start - 1].calls and self._rounds[start - 1].text == seen[0].text:
                start -= 1
            self._rounds, replaced = self._rounds[:start], self._rounds[start:]
            for one in self._rounds:
                one.passed_over = True
            for one in seen:
                _inherit(one, replaced)
            self._rounds += seen
        elif not seen:
            # Where the provider keeps the history, only the results are sent.
            for result in (message for message in since if message["role"] == "tool"):
                if taker := next((one for one in reversed(self._rounds) if one.take(result)), None):
                    # What was called while a tool ran is that tool's own work.
                    del self._rounds[self._rounds.index(taker) + 1 :]

    def _new(self, messages: list[Message], made_by: Span | None) -> list[_Round]:
        """Group messages into rounds, less those that the request's input already has."""
        if self._given and list(map(_gist, messages[: len(self._given)])) == list(map(_gist, self._given)):
            messages = messages[len(self._given) :]
        rounds: list[_Round] = []
        for message in messages:
            if message["role"] == "tool":
                any(one.take(message) for one in reversed(rounds))
            elif message["role"] == "assistant":
                calls = list(message.get("tool_calls", ()))
                # The Responses API has an item for the text of a message and one for each of its calls.
                if calls and not message["content"] and rounds and not rounds[-1].results:
                    rounds[-1].calls += calls
                else:
                    rounds.append(_Round(message["content"], calls, made_by))
        return rounds

    def _is_unfinished(self, call: Span) -> bool:
        """Tell whether this span goes on with the last message, as Claude's Agent SDK has one for each block of it."""
        if not self._rounds or (last := self._rounds[-1]).results or not last.made_by:
            return False
        since = [tool for tool in self._trace.own_tools if (tool.start or 0) >= (last.made_by.start or 0)]
        return not last.calls or (bool(since) and all((tool.end or 0) > (call.start or 0) for tool in since))

    def _as_run(self) -> list[_Round]:
        """Make rounds of the tools that ran, for a model that asks in plain text or whose replies are not logged."""
        rounds: list[_Round] = []
        free_at = 0.0
        for tool in self._trace.own_tools:
            caller = next((call for call in self._calls[::-1] if (call.start or 0) <= (tool.start or 0)), None)
            follows = not self._trace.calls and (tool.start or 0) >= free_at
            if not rounds or caller is not rounds[-1].made_by or follows:
                rounds.append(_Round(None, [], caller))
            rounds[-1].calls += tool_calls_in(call_of(tool))
            free_at = max(free_at, tool.end or 0)
        return rounds

    def _take_results_of_spans(self) -> None:
        """Match calls to spans by id, then by name and arguments, and then by name alone and in order."""
        waiting = [(one, place, call) for one in self._rounds for place, call in enumerate(one.calls)]
        if all(place in one.results for one, place, _ in waiting):
            return
        ran = [(tool_calls_in(call_of(tool))[0], tool) for tool in self._trace.own_tools]
        for key in (lambda call: call["id"], _action, lambda call: call["function"]["name"]):
            unmatched = []
            for one, place, call in waiting:
                if (at := next((at for at, (run, _) in enumerate(ran) if key(run) == key(call)), None)) is None:
                    unmatched.append((one, place, call))
                elif (result := self._result_of(ran.pop(at)[1])) is not None:
                    one.results.setdefault(place, result)
            waiting = unmatched

    def _result_of(self, tool: Span) -> str | None:
        # A framework and an instrumented library may each have a span for one run of a tool.
        inner = (span for span in self._trace.tools if span.name == tool.name and tool in self._trace.above[span.id])
        output = tool.output if tool.output is not None else next((span.output for span in inner), None)
        return tool.error if output is None else tool_result(output)

    def _end_with_answer(self) -> None:
        # A turn that was stopped at a call has that message's text as its answer.
        is_said = any(one.calls and one.text == self._answer for one in self._rounds[-1:])
        while self._rounds and not self._rounds[-1].calls:
            self._rounds.pop()
        if self._answer is not None and not is_said:
            wrote = (call for call in reversed(self._calls) if self._trace.answer(call) == self._answer)
            self._rounds.append(_Round(self._answer, [], next(wrote, self._calls[-1])))


def call_of(tool: Span) -> dict[str, Any]:
    name = tool.name and tool.name.removeprefix("execute_tool ")
    return {"id": tool.call_id or tool.id, "name": name, "arguments": tool_arguments(tool.input)}


def _inherit(seen: _Round, replaced: list[_Round]) -> None:
    """Keep what a prompt's copy of a round may lack: the call that made it, its text and its results."""
    for old in replaced:
        if list(map(_action, old.calls)) == list(map(_action, seen.calls)):
            # An application may shorten an old result, but the step that followed it saw it whole.
            seen.made_by, seen.text, seen.results = old.made_by, seen.text or old.text, seen.results | old.results
            replaced.remove(old)
            return


def _action(call: dict[str, Any]) -> tuple[Any, Any]:
    return call["function"]["name"], parsed(call["function"]["arguments"])


def _gist(message: Message) -> tuple[str, list[str]]:
    return message["role"], [as_text(_action(call)) for call in message.get("tool_calls", ())]


def _spoken(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message["role"] != "system"]
