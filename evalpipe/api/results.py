"""What the Python API returns. Each is a typed view of what its command prints with `--json`."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NoReturn, TypeVar, overload

import orjson
import polars as pl

from evalpipe.api.frames import frame_of
from evalpipe.checks.summary import CheckSummary
from evalpipe.gate.correction import CorrectedCell
from evalpipe.gate.decision import Budget, Cell, PowerCell, Reason, ScoreCell, Verdict
from evalpipe.gate.power import ProofCell
from evalpipe.gate.prediction_figures import PredictionCell
from evalpipe.gate.result import GateResult
from evalpipe.judging.qualification import Fault
from evalpipe.judging.tuning import Gain
from evalpipe.monitoring.results import Alarm, Change, Tracking
from evalpipe.pairwise.win_rates import WinCell
from evalpipe.report.markdown import verdict_markdown
from evalpipe.results import as_json, from_json
from evalpipe.shadow.result import FailureRate, Latency, ShadowResult
from evalpipe.tasksets.run.topic_list import Topic

Value = TypeVar("Value")
_Interval = tuple[float, float]


class _Key(Generic[Value]):
    """An attribute that is the key of the same name in `details`."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, result: None, owner: type) -> "_Key[Value]": ...
    @overload
    def __get__(self, result: "Result", owner: type) -> Value: ...
    def __get__(self, result: "Result | None", owner: type) -> Any:
        return self if result is None else result.details[self._name]


@dataclass(init=False, repr=False)
class Result:
    details: dict[str, Any]
    """All that the command prints with `--json`."""

    def __init__(self, result: object) -> None:
        self.details = orjson.loads(orjson.dumps(as_json(result), default=str, option=orjson.OPT_SERIALIZE_NUMPY))

    def __bool__(self) -> NoReturn:
        """`if gate(...):` would ship a blocked system."""
        raise TypeError(f"{self!r} is neither true nor false. Test one of its attributes.")

    def __repr__(self) -> str:
        names = [name for name in dir(type(self)) if isinstance(getattr(type(self), name), _Key | property)]
        shown = (
            f"{name}={self.details[name]!r}" if isinstance(getattr(type(self), name), _Key) else name for name in names
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class _Paid(Result):
    calls = _Key[dict[str, int]]()
    cost_usd = _Key[float | None]()
    """None if it is not known."""


class _WithChecks(_Paid):
    @property
    def checks(self) -> pl.DataFrame:
        return frame_of(self.details["checks"], CheckSummary, passed=bool, blocks=bool)


class History(Result):
    system = _Key[str]()

    @property
    def attempts(self) -> pl.DataFrame:
        """One row for each attempt, oldest first."""
        return pl.DataFrame(self.details["attempts"], infer_schema_length=None)


class Estimate(_Paid):
    """The calls of a gate. `calls` and `cost_usd` are those that it is sure to make."""

    guessed = _Key[list[str]]()
    """The roles whose cost is a guess, as their model has not been called yet."""
    likely = _Key[dict[str, Any]]()
    """The mean `calls`, `cost_usd` and `pairs` of the whole gate, if the candidate is no worse."""
    largest = _Key[dict[str, Any]]()
    """The most that it can take, without the tries that confirm a fall."""


class Backfilled(_Paid):
    changed = _Key[int]()
    unscored = _Key[int]()

    @property
    def verdicts(self) -> pl.DataFrame:
        columns = ("decision_id", "candidate", "baseline", "task_set", "release", "was", "would_be", "why")
        return frame_of(self.details["verdicts"], None, **dict.fromkeys(columns, str))


class Ingested(Result):
    requests = _Key[int]()
    new = _Key[int]()
    duplicates = _Key[int]()
    rejected = _Key[int]()


class TaskSet(Result):
    task_set = _Key[str]()
    items = _Key[int]()
    reserve = _Key[int]()
    new = _Key[bool]()

    @property
    def strata(self) -> pl.DataFrame:
        counts = dict.fromkeys(("requests", "open_items", "sealed_items", "reserve"), int)
        return frame_of(self.details["strata"], stratum=str, weight=float, **counts)


class Checked(_WithChecks):
    result = _Key[Literal["passed", "failed", "incomplete"]]()


class Scores(_WithChecks):
    partial = _Key[dict[str, int] | None]()
    """What `limit` has left out. None if the scores are on every open item."""

    @property
    def cells(self) -> pl.DataFrame:
        if self.details["predictions"]:
            return frame_of(self.details["cells"], PredictionCell)
        return frame_of(self.details["cells"], ScoreCell, corrected=CorrectedCell)


class Power(Result):
    assumptions = _Key[dict[str, str]]()
    proof = _Key[dict[str, Any] | None]()
    """The chance of a proof, with the `likely` and the `largest` calls. None with predictions."""
    after_rotate = _Key[dict[str, Any] | None]()
    """The `settings` under which a rotation would lengthen the short queues, and the `proof` after it."""

    @property
    def cells(self) -> pl.DataFrame:
        return frame_of(self.details["cells"], ProofCell if self.details["proof"] else PowerCell)


class Decision(_WithChecks):
    verdict = _Key[Verdict]()
    proven = _Key[bool]()
    """Whether it is a promote that shows every cell to be within its tolerance."""
    claim = _Key[str | None]()
    reserve_items = _Key[int]()

    @property
    def reasons(self) -> pl.DataFrame:
        return frame_of(self.details["reasons"], Reason)

    @property
    def cells(self) -> pl.DataFrame:
        return frame_of(self.details["cells"], Cell)

    @property
    def budgets(self) -> pl.DataFrame:
        return frame_of(self.details["budgets"], Budget)

    def _repr_markdown_(self) -> str:
        return verdict_markdown(from_json(ShadowResult if "shadow" in self.details else GateResult, self.details))


class Choice(_Paid):
    chosen = _Key[str | None]()
    verdict = _Key[Verdict]()
    proven = _Key[bool]()
    """Whether the chosen candidate is shown to be within every tolerance."""
    claim = _Key[str]()

    @property
    def candidates(self) -> pl.DataFrame:
        """The most wanted comes first. One that was not gated has no verdict."""
        figures = dict.fromkeys(("cost_per_task_usd", "p95_latency_ms", "score"), float)
        return frame_of(self.details["candidates"], None, name=str, verdict=str, proven=bool, **figures, reason=str)

    @property
    def cells(self) -> pl.DataFrame:
        """The overall cells of the candidates that were judged."""
        rows = [cell | {"name": entry["name"]} for entry in self.details["candidates"] for cell in entry["cells"]]
        return frame_of(rows, Cell, name=str)


class ShadowDecision(Decision):
    @property
    def failure_rates(self) -> pl.DataFrame:
        return frame_of(self.details["shadow"]["failure_rates"], FailureRate)

    @property
    def latency(self) -> pl.DataFrame:
        return frame_of(self.details["shadow"]["latency"], Latency)


class Agreement(Result):
    @property
    def dimensions(self) -> pl.DataFrame:
        figures = {"items": int, "kappa": float, "interval": _Interval, "alpha": float, "observed": float}
        return frame_of(_by_dimension(self), dimension=str, **figures, agreed=bool)

    @property
    def pairs(self) -> pl.DataFrame:
        figures = {"items": int, "observed": float, "cohen": float, "quadratic": float}
        return frame_of(_listed(self, "pairs"), dimension=str, raters=list[str], **figures)


class Qualification(_Paid):
    qualified = _Key[bool]()
    next = _Key[dict[str, Any]]()

    @property
    def dimensions(self) -> pl.DataFrame:
        kappas = {"human_kappa": float, "judge_kappa": float, "judge_interval": _Interval, "gold_kappa": float}
        return frame_of(_by_dimension(self), dimension=str, qualified=bool, items=int, **kappas)

    @property
    def faults(self) -> pl.DataFrame:
        return frame_of(_listed(self, "faults"), Fault, dimension=str)


class Tuning(_Paid):
    gained = _Key[bool]()
    qualified = _Key[bool]()
    prompt_file = _Key[str | None]()
    next = _Key[dict[str, Any]]()

    @property
    def dimensions(self) -> pl.DataFrame:
        rows = [row | row["kappa"] for row in _by_dimension(self)]
        return frame_of(rows, Gain, dimension=str, examples=int, attempt=int, qualified=bool)


class Comparison(_Paid):
    @property
    def dimensions(self) -> pl.DataFrame:
        return frame_of(_by_dimension(self), dimension=str, winner=str, why=str)

    @property
    def cells(self) -> pl.DataFrame:
        return frame_of(self.details["cells"], WinCell)


class Topics(Result):
    task_set = _Key[str]()

    @property
    def topics(self) -> pl.DataFrame:
        """One row for each topic, the largest first."""
        return frame_of(self.details["topics"], Topic)


class Retirement(Result):
    retired = _Key[dict[str, str]]()
    """Every retired dimension, with the reason."""
    gated = _Key[list[str]]()


class Monitored(Result):
    @property
    def alarms(self) -> pl.DataFrame:
        return frame_of(self.details["alarms"], Alarm)

    @property
    def warnings(self) -> pl.DataFrame:
        return frame_of(self.details["warnings"], Alarm)

    @property
    def cells(self) -> pl.DataFrame:
        """Each metric by system and group."""
        names, counts = dict.fromkeys(("system", "group", "metric"), str), ("requests", "pending", "unknown")
        cells = self.details["online"]["cells"]
        return frame_of(cells, **names, value=float, interval=_Interval, **dict.fromkeys(counts, int))

    @property
    def changes(self) -> pl.DataFrame:
        """The candidate against the incumbent. It has no row if there is no comparison."""
        return frame_of((self.details["online"]["comparison"] or {}).get("changes", ()), Change)

    @property
    def drift(self) -> pl.DataFrame:
        """Each stratum's share of traffic then and now, and whether its share and its inputs have changed."""
        flags = dict.fromkeys(("represented", "moved", "shifted"), bool)
        return frame_of(self.details["drift"].get("strata", ()), stratum=str, then=float, now=float, **flags)

    @property
    def goodhart(self) -> pl.DataFrame:
        """How well each dimension's offline changes predict the online ones."""
        return frame_of(self.details["goodhart"]["dimensions"], Tracking)


def _by_dimension(result: Result) -> list[dict[str, Any]]:
    return [entry | {"dimension": name} for name, entry in result.details["dimensions"].items()]


def _listed(result: Result, key: str) -> list[dict[str, Any]]:
    return [row | {"dimension": entry["dimension"]} for entry in _by_dimension(result) for row in entry[key]]
