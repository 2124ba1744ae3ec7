"""An item and an output as plain text, by the name of the sheet's column that holds each part."""

from evalpipe.display import invisible, parts
from evalpipe.display.layout import laid_out
from evalpipe.judging.case import Case
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def judged(seen: Case) -> dict[str, str]:
    """Return all that a judge would see of the case."""
    return case(parts.item_as_judged(seen)) | output(seen.output)


def case(item: Item) -> dict[str, str]:
    documents = [_lines(*document.details, laid_out(document.text)) for document in parts.documents_of(item.context)]
    if len(documents) > 1:
        documents = [f"Document {number}\n{document}" for number, document in enumerate(documents, 1)]
    cells = {
        "attributes": _lines(*parts.details_of(item.attributes)),
        "input": "\n\n".join(map(_turn, parts.turns_of(item))),
        "context": "\n\n".join(documents),
        "reference": _turn(reference) if (reference := parts.reference_of(item)) else "",
    }
    return {name: invisible.in_text(text) for name, text in cells.items()}


def output(given: Output) -> dict[str, str]:
    """The text is not laid out, since its form may be what is judged."""
    actions = [action if isinstance(action, str) else _call(action) for action in parts.actions_of(given)]
    return {"tool_calls": invisible.in_text("\n\n".join(actions)), "output": invisible.in_text(given.text or "")}


def _turn(turn: parts.Turn) -> str:
    said = _lines(laid_out(turn.text), *turn.details, *map(_call, turn.calls))
    return f"{turn.role}: {said}" if turn.role else said


def _call(call: parts.Call) -> str:
    result = "" if call.result is None else f"Result: {laid_out(call.result)}"
    return _lines(f"Calls {call.name} {laid_out(call.arguments)}", *call.details, result)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
