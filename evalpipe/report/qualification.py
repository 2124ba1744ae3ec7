"""A judge beside the people: whether it is qualified, why not, and what it gets wrong."""

from evalpipe.judging.qualification import MARGIN
from evalpipe.report.agreement import Result, coefficient, print_advice
from evalpipe.report.scores import print_calls
from evalpipe.report.terminal import Terminal, span
from evalpipe.wording import counted

_MOST_GROUPS = 8
_MOST_MISTAKES = 3
_STYLES = {"passed": "", "found": "bold yellow", "missing": "yellow", "not_run": "dim"}


def print_qualification(terminal: Terminal, result: Result) -> None:
    name = result["judge"]["name"]
    verdict = ("QUALIFIED", "bold green") if result["qualified"] else ("NOT QUALIFIED", "bold red")
    terminal.line(verdict, f"  {name} ({result['judge']['version']}), against people's labels\n")
    rows = [
        [
            dimension,
            f"{found['judged']:,}" + f" of {found['items']:,}" * (found["judged"] != found["items"]),
            coefficient(found["human_kappa"] if found["judged"] else found["kappa"]),
            *(coefficient(found[key]) if found["judged"] else "-" for key in ("judge_kappa", "gold_kappa")),
            span(found["judge_interval"], "z.2f"),
            ("qualified", "green") if found["qualified"] else ("not qualified", "bold red"),
        ]
        for dimension, found in result["dimensions"].items()
    ]
    terminal.table(["", "judged", "people", "judge", "gold", "judge's interval", ""], rows, (1, 2, 3, 4))
    terminal.say(
        "Kappa of the people with each other, of the judge with each of them, and of the judge with the settled label.",
        "dim",
    )
    for dimension, found in result["dimensions"].items():
        terminal.say(f"\n{dimension}", "bold")
        _print_dimension(terminal, found)
    terminal.say()
    print_advice(terminal, result)
    print_calls(terminal, result)
    if result["qualified"]:
        terminal.line(("Next: ", "bold"), f"`evalpipe gate CANDIDATE --judge {name}`.")


def _print_dimension(terminal: Terminal, found: Result) -> None:
    for fault in found["faults"]:
        terminal.say(f"- {fault['message']}")
    for note in found["notes"]:
        terminal.say(f"- {note}")
    not_run: dict[str, list[str]] = {}
    for name, probe in found["probes"].items():
        if probe["status"] == "not_run":
            not_run.setdefault(probe["message"], []).append(name)
        elif not any(probe["message"] in fault["message"] for fault in found["faults"]):
            terminal.line(f"  {name:<12} ", (probe["message"], _STYLES[probe["status"]]))
    for why, names in not_run.items():
        terminal.say(f"  Not run: {', '.join(names)}. {why}", _STYLES["not_run"])
    _print_groups(terminal, found["groups"])
    _print_mistakes(terminal, found)


def _print_groups(terminal: Terminal, groups: list[Result]) -> None:
    """Of many, only those in which the judge falls behind the people."""
    lags = [(one, (one["kappa"] or 0) - (one["judge_kappa"] or 0)) for one in groups]
    behind = [one for one, lag in sorted(lags, key=lambda pair: -pair[1]) if lag > MARGIN]
    listed = groups if len(groups) <= _MOST_GROUPS else behind[:_MOST_GROUPS]
    if len(listed) < len(groups):
        terminal.say(
            f"  It is more than {MARGIN:g} behind the people in {len(behind) or 'none'} of {len(groups)} groups; "
            "--json has each."
        )
    rows = [
        [f"  {one['group']}", f"{one['items']:,}", coefficient(one["kappa"]), coefficient(one["judge_kappa"])]
        for one in listed
    ]
    if rows:
        terminal.table(["", "outputs", "people", "judge"], rows, (1, 2, 3))


def _print_mistakes(terminal: Terminal, found: Result) -> None:
    if not found["mistakes"]:
        return
    unlisted = found["mistakes"] - len(found["wrong"])
    hidden = f" Not listed: {unlisted:,} on logged requests outside the open items." if unlisted else ""
    terminal.say(f"  It differs from the settled label on {counted(found['mistakes'], 'output')}.{hidden}")
    for one in found["wrong"][:_MOST_MISTAKES]:
        terminal.say(f"    {one['item_id']} ({one['system']}): it said {one['label']}, and people {one['gold']}.")
        for text in filter(None, [one["output"], one["reason"] and f"Its reason: {one['reason']}"]):
            terminal.say(f"      {text[: terminal.width - 10]}{'...' * (len(text) > terminal.width - 10)}", "dim")
