"""Applies a project's checks to outputs. A check gives a result or raises; it never passes by default."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl
from pydantic import ValidationError

from evalpipe.calls.secrets import HIDDEN
from evalpipe.checks.batch import Batch, Scope
from evalpipe.checks.item_values import filler, names_in, require_known
from evalpipe.checks.kind import Finding, Kind, Option
from evalpipe.checks.kinds import KINDS
from evalpipe.checks.options import options_of, options_of_check
from evalpipe.checks.subject import ItemLacks, Subject, Undecidable, leaves, shown
from evalpipe.config.base import KeyProblem
from evalpipe.config.case_checks import CASE_CHECKS, checks_in
from evalpipe.config.checks import Check
from evalpipe.config.project import ANSWERED, CONFIG_FILE, NO_SECRET, Project
from evalpipe.errors import EvalpipeError, either
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

_LONGEST_DETAIL = 400


@dataclass(frozen=True)
class Results:
    """One check's results, by row."""

    passed: list[bool | None]
    """None is no result: the check abstains or does not apply."""
    details: dict[int, str]
    """What was expected and found, for each failure."""
    item_lacks: set[int] = field(default_factory=set)
    """The failures in which the item lacks what the check needs."""

    def detail(self, row: int) -> str:
        """Return a failure's detail as one line of bounded length."""
        return " ".join(self.details[row][:_LONGEST_DETAIL].split()).encode(errors="replace").decode()


def run_checks(
    project: Project,
    items: Sequence[Item],
    outputs: Mapping[str, Output],
    prompt: str | None = None,
    logged: Mapping[str, Output] | None = None,
) -> pl.DataFrame:
    """Return check_name, item_id, passed and detail for each check and each output on which it does not abstain.

    An output that is no answer fails only once. `prompt` is the text of the system's prompt, if it has one.
    `logged` has the outputs that were served, which tell where an output that only calls tools should have had text.
    """
    options = options_of(project)
    ids = pl.Series([item.item_id for item in items], dtype=pl.String)
    frames = [_frame(ANSWERED, ids, _answered(items, outputs)), _frame(NO_SECRET, ids, _no_secret(items, outputs))]
    with _garbage_collection_paused(), ExitStack() as resources:
        batch = Batch(project, items, [outputs.get(item.item_id) for item in items], prompt, resources, logged)
        for name, check in project.config.named_checks.items():
            frames.append(_frame(name, ids, CheckRun(batch, name, check, options[name]).results()))
    return pl.concat(frames).drop_nulls("passed")


def validate_checks(project: Project, items: Sequence[Item]) -> None:
    """Raise any fault in the checks' configuration now, before a system is paid for outputs."""
    if any(item.checks for item in items) and all(check.kind != CASE_CHECKS for check in project.config.every_check):
        raise EvalpipeError(
            f"Some cases bring checks of their own, and no rule runs them. Add `own: {{check: {CASE_CHECKS}}}` to the "
            f"rubric in {CONFIG_FILE}, or `{CASE_CHECKS}` to its checks if a single failure is to block."
        )
    run_checks(project, items, {})


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Pause the collector. What a batch reads lives until its end, so looking for garbage would only cost time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _answered(items: Sequence[Item], outputs: Mapping[str, Output]) -> Results:
    in_order = [outputs.get(item.item_id) for item in items]
    failures = {row: _why_unanswered(output) for row, output in enumerate(in_order) if output and not output.answered}
    return Results([output.answered if output else None for output in in_order], failures)


def _why_unanswered(output: Output) -> str:
    if output.error is not None:
        return f"the system failed: {output.error}"
    if output.cut_short:
        return (
            f"the reply was cut short (finish_reason: {output.finish_reason}). If a token limit ended it, raise "
            "that, or allow a share of such replies with no_truncation and its max_rate"
        )
    return "the output is empty"


def _no_secret(items: Sequence[Item], outputs: Mapping[str, Output]) -> Results:
    """Report only failures, since an output may hold a secret that evalpipe was never given."""
    failures = {
        row: f"the output held {either(output.secrets, 'and')}, which is stored as {HIDDEN}"
        for row, item in enumerate(items)
        if (output := outputs.get(item.item_id)) and output.secrets
    }
    return Results([False if row in failures else None for row in range(len(items))], failures)


def _frame(name: str, ids: pl.Series, results: Results) -> pl.DataFrame:
    passed = results.passed
    details: list[str | None] = [None] * len(passed)
    for row in results.details:
        details[row] = results.detail(row)
    columns = {"passed": pl.Series(passed, dtype=pl.Boolean), "detail": pl.Series(details, dtype=pl.String)}
    return pl.DataFrame({"check_name": pl.Series([name]).new_from_index(0, len(ids)), "item_id": ids, **columns})


class CheckRun:
    """One check on every output."""

    def __init__(self, batch: Batch, name: str, check: Check, options: dict[str, Any]) -> None:
        self._name, self._check, self._options = name, check, options
        self._kind: Kind = KINDS[check.kind]
        self._rows, where, targets = len(batch.items), f"{CONFIG_FILE}, check {name}", batch.targets(check.field)
        self._subjects, self._unreachable = targets.subjects, targets.unreachable
        self._without_text = batch.without_text if self._kind.reads_only_text(check.field) else {}
        if self._without_text:
            self._keep_rows(lambda row: row not in batch.needs_no_text)
        if check.kind == "no_pii" and check.field:
            # A leak in a tool call counts for any field.
            self._subjects = [*self._subjects, *(batch.without_text[row] for row in sorted(batch.needs_no_text))]
        if check.when is not None:
            self._keep_rows(batch.conditions.of_items(check.when, where).__getitem__)
        if check.kind == CASE_CHECKS:
            _run_case_checks(batch)
        scope, fixed = Scope(batch, self._subjects, where), {}
        self._varying: dict[str, Callable[[Subject], Any]] = {}
        for key, value in options.items():
            option = self._kind.options[key]
            if option.loaded:
                fixed[key] = option.loaded.load(scope, value)
                continue
            _require_visible(scope, value)
            if names_in(value):
                require_known(scope, value)
                self._varying[key] = partial(_filled, option, filler(value), value)
            else:
                fixed[key] = value
        self._function = partial(self._kind.function, **fixed)

    def _keep_rows(self, is_kept: Callable[[int], bool]) -> None:
        self._subjects = [subject for subject in self._subjects if is_kept(subject.row)]
        self._unreachable = {row: reason for row, reason in self._unreachable.items() if is_kept(row)}

    def results(self) -> Results:
        passed: list[bool | None] = [None] * self._rows
        details = {row: self._detail(reason, {}) for row, reason in self._unreachable.items()}
        wanted, function, varying = not self._check.negated, self._function, list(self._varying.items())
        values: dict[str, Any] = {}
        item_lacks = set[int]()
        for subject in self._subjects:
            try:
                if varying:
                    values = {}
                    for key, fill in varying:
                        values[key] = fill(subject)
                finding: Finding = function(subject, **values)
            except Undecidable as reason:
                finding = not wanted, str(reason)
                if isinstance(reason, ItemLacks):
                    item_lacks.add(subject.row)
            except (Exception, SystemExit) as error:
                raise self._crash(subject, error) from error
            if finding is wanted or (type(finding) is tuple and finding[0] is wanted):
                passed[subject.row] = True
            elif finding is not None and subject.row not in details:
                seen = finding[1] if isinstance(finding, tuple) else shown(subject.value)
                details[subject.row] = self._detail(seen, values)
        for row in self._without_text:
            # To hold no refusal, say, is no merit in an output that holds no text.
            passed[row] = None
            if row in details and self._check.kind != "no_pii":
                details[row] += " (it only calls tools, where text was expected)"
        for row in details:
            passed[row] = False
        return Results(passed, details, item_lacks)

    def _detail(self, seen: str, values: dict[str, Any]) -> str:
        expected = self._kind.expectation(self._options | values)
        return f"expected {self._check.field or 'the output'}{' not' * self._check.negated} {expected}; found {seen}"

    def _crash(self, subject: Subject, error: BaseException) -> EvalpipeError:
        # The error's own words may quote the output.
        what = f"a sealed item with {type(error).__name__}"
        if subject.item.subset != "sealed":
            what = f"item {subject.item.item_id} with {type(error).__name__} ({str(error)[:200]})"
        advice = f"Correct it in {CONFIG_FILE}, or in its code."
        if isinstance(error, TimeoutError) and "timeout_s" in self._options:
            advice = "Make it answer sooner, or give the check a larger timeout_s."
        elif isinstance(error, TimeoutError):
            advice = "A pattern that repeats a repeat, as (a|aa)+ does, can take years: write it without one."
        return EvalpipeError(f"The check {self._name} crashed on {what}, so there is no result. {advice}")


def _run_case_checks(batch: Batch) -> None:
    """Leave on each output what its case's own checks find. Cases that bring the same checks are checked together."""
    by_text = defaultdict[str, list[int]](list)
    for row, item in enumerate(batch.items):
        if item.checks:
            by_text[item.checks].append(row)
    answers = {subject.row: subject for subject in batch.targets(None).subjects}
    for text, rows in by_text.items():
        items, outputs = [batch.items[row] for row in rows], [answers[r].output if r in answers else None for r in rows]
        where = f"The case {items[0].request_id or shown(items[0].input)}"
        with ExitStack() as resources:
            own = Batch(batch.project, items, outputs, batch.prompt, resources)
            runs = [
                CheckRun(own, f"{check.kind} of a case", check, _case_options(check, where)).results()
                for check in checks_in(text, where)
            ]
        for place, row in enumerate(rows):
            if row in answers and any(run.passed[place] is not None for run in runs):
                failures = [run.detail(place) for run in runs if run.passed[place] is False]
                answers[row].own_finding = not failures, f"that it fails: {'; '.join(failures)}"


def _case_options(check: Check, where: str) -> dict[str, Any]:
    """A result is stored under its case, so nothing outside the case may be able to change it."""
    try:
        options = options_of_check(check)
    except KeyProblem as problem:
        raise EvalpipeError(f"{where}: {problem}") from None
    for key, option in KINDS[check.kind].options.items():
        if option.loaded and option.loaded.contents and isinstance(options[key], str):
            raise EvalpipeError(f"{where}: {check.kind} names a file, so put it in {CONFIG_FILE}, with a `when`.")
    return options


def _require_visible(scope: Scope, value: Any) -> None:
    """Raise if a check looks for personal data. Stored outputs hold only pseudonyms, so the check could never fail."""
    rules = scope.batch.privacy
    for text in leaves(value) if isinstance(value, str | list | dict) else ():
        if hidden := next((match for match in rules.find(text) if match.value not in rules.allowed), None):
            raise EvalpipeError(
                f"{scope.where}: it looks for personal data ({hidden.kind}), which outputs hold only as a pseudonym. "
                "To forbid it, use no_pii. To see it as written, list it under allow in a no_pii check."
            )


def _filled(option: Option, fill: Callable[[Subject], Any], written: Any, subject: Subject) -> Any:
    value = fill(subject)
    try:
        return option.validate(value)
    except ValidationError:
        raise Undecidable(f"that the item gives {shown(value)} for {shown(written)}, which cannot be used") from None
