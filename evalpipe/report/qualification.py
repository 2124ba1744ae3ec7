"""Prints whether a judge is qualified, why not, and what it gets wrong."""

from collections.abc import Iterator

from evalpipe.calls.spending import Paid
from evalpipe.judging.qualification import MARGIN, GroupAgreement, Qualification
from evalpipe.judging.results import DimensionQualification, QualifyResult
from evalpipe.judging.sittings import MOST_ATTEMPTS
from evalpipe.report.agreement import coefficient, print_advice
from evalpipe.report.judge_errors import errors_in_words
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, span
from evalpipe.wording import counted

_MOST_GROUPS = 8
_MOST_MISTAKES = 3
_STYLES = {"passed": "", "found": "bold yellow", "missing": "yellow", "not_run": "dim"}


def print_qualification(terminal: Terminal, paid: Paid[QualifyResult]) -> None:
    result = paid.result
    name = result.judge.name
    verdict = ("QUALIFIED", "bold green") if result.qualified else ("NOT QUALIFIED", "bold red")
    terminal.line(verdict, f"  {name} ({result.judge.version}), against people's labels\n")
    rows = [[dimension, *_figures(measured)] for dimension, measured in result.dimensions.items()]
    terminal.table(["", "judged", "people", "judge", "gold", "judge's interval", ""], rows, (1, 2, 3, 4))
    terminal.say(
        "Each figure is a kappa: of the people with each other, and of the judge with them and their final label.",
        "dim",
    )
    for dimension, measured in result.dimensions.items():
        terminal.say(f"\n{dimension}", "bold")
        _print_dimension(terminal, measured)
    terminal.say()
    print_advice(terminal, result)
    print_spending(terminal, paid.spending)
    terminal.line(("Next: ", "bold"), result.next.advice)


def _figures(dimension: DimensionQualification) -> list[Styled]:
    people, judge = dimension.agreement.people, dimension.judge
    return [
        f"{judge.judged:,}" + f" of {people.items:,}" * (judge.judged != people.items),
        coefficient(judge.human_kappa if judge.judged else people.kappa),
        *(coefficient(kappa) if judge.judged else "-" for kappa in (judge.judge_kappa, judge.gold_kappa)),
        span(judge.judge_interval, "z.2f"),
        ("qualified", "green") if judge.qualified else ("not qualified", "bold red"),
    ]


def _print_dimension(terminal: Terminal, dimension: DimensionQualification) -> None:
    report = dimension.judge
    for fault in report.faults:
        terminal.say(f"- {fault.message}")
    for note in [*dimension.notes, *_on_the_exam(report)]:
        terminal.say(f"- {note}")
    if report.errors:
        for name, sentence in errors_in_words(report.errors).items():
            terminal.line(f"  {name:<12} ", sentence)
    not_run: dict[str, list[str]] = {}
    for name, probe in report.probes.items():
        if probe.status == "not_run":
            not_run.setdefault(probe.message, []).append(name)
        elif not any(probe.message in fault.message for fault in report.faults):
            terminal.line(f"  {name:<12} ", (probe.message, _STYLES[probe.status]))
    for why, names in not_run.items():
        terminal.say(f"  Not run: {', '.join(names)}. {why}", _STYLES["not_run"])
    _print_groups(terminal, report.groups)
    _print_mistakes(terminal, report)


def _on_the_exam(report: Qualification) -> Iterator[str]:
    exam, kinds = report.exam, {fault.kind for fault in report.faults}
    if exam and exam.tuned and report.judged:
        yield f"It is measured on held-out labels alone. This is attempt {exam.attempt} of {MOST_ATTEMPTS} on them."
    if exam and exam.memorised and kinds.isdisjoint({"memorised", "attempts_spent"}):
        yield f"Left out, as found in {' and '.join(exam.found_in)}: {counted(exam.memorised, 'labelled output')}."


def _print_groups(terminal: Terminal, groups: list[GroupAgreement]) -> None:
    """Print each group, or if there are many, only those in which the judge falls behind the raters."""
    behind = sorted((group for group in groups if group.lag > MARGIN), key=lambda group: -group.lag)
    listed = groups if len(groups) <= _MOST_GROUPS else behind[:_MOST_GROUPS]
    if len(listed) < len(groups):
        terminal.say(
            f"  It is more than {MARGIN:g} behind the people in {len(behind) or 'none'} of {len(groups)} groups; "
            "--json has each."
        )
    rows = [
        [f"  {group.group}", f"{group.items:,}", coefficient(group.kappa), coefficient(group.judge_kappa)]
        for group in listed
    ]
    if rows:
        terminal.table(["", "outputs", "people", "judge"], rows, (1, 2, 3))


def _print_mistakes(terminal: Terminal, report: Qualification) -> None:
    if not report.mistakes:
        return
    unlisted = report.mistakes - len(report.wrong)
    hidden = f" Those that are held out or not open ({unlisted:,}) are not listed." if unlisted else ""
    if len(report.wrong) > _MOST_MISTAKES:
        hidden += f" Here are {_MOST_MISTAKES}, and --json has {len(report.wrong):,}."
    terminal.say(f"  It differs from the people's final label on {counted(report.mistakes, 'output')}.{hidden}")
    for mistake in report.wrong[:_MOST_MISTAKES]:
        terminal.say(f"    {mistake.item_id} ({mistake.system}): it said {mistake.label}, and people {mistake.gold}.")
        for text in filter(None, [mistake.output, mistake.reason and f"Its reason: {mistake.reason}"]):
            terminal.say(f"      {text[: terminal.width - 10]}{'...' * (len(text) > terminal.width - 10)}", "dim")
