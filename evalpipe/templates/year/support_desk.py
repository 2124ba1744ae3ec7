"""Simulates a support desk, which writes logs and outcomes day by day from whichever versions are being served."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from evalpipe.templates.raters import RATERS, slipped
from evalpipe.templates.year.project.app import judge, replies
from evalpipe.templates.year.project.app.phrases import ANSWERS

YEAR = 2025
_SESSIONS_A_DAY = 150
_LABELLED = 100
_LANGUAGES = {"en": 60, "es": 25, "de": 15}
_PORTUGUESE_FROM = date(YEAR, 11, 10)
_SALE_FROM, _ON_SALE = date(YEAR, 6, 9), ("hammock", "kayak", "barbecue")
"""From this Monday on, another article is on sale each week."""
_GOODS = ("lamp", "kettle", "backpack", "blanket", "toaster", "mirror", "stool", "clock")
_SENT = {"neither": 0.05, "one": 0.4, "both": 0.95}
"""The chance that an agent sends a reply, by what it answers. Courtesies make no difference."""


@dataclass
class SupportDesk:
    folder: Path
    rng: random.Random
    today: date = date(YEAR, 1, 1)
    serving: list[str] = field(default_factory=lambda: ["v1"])

    def release(self, version: str) -> None:
        """Serve the version to half of the sessions, and the one before it to the other half."""
        self.serving = [self.serving[-1], version]

    def serve_until(self, month: int, day: int = 1) -> None:
        """Add the logs, the outcomes and the gateway's count of the days before that one."""
        first, self.today = self.today, date(YEAR, month, day)
        days = (first + timedelta(number) for number in range((self.today - first).days))
        served = pl.from_dicts([request for each in days for request in self._requests(each)], infer_schema_length=None)
        served.drop("action").write_parquet(self._file(f"logs/{first}.parquet"))
        served.select("id", "action").drop_nulls().write_csv(self._file(f"outcomes/{first}.csv"))
        counts = served.group_by(date=pl.col("timestamp").dt.date(), maintain_order=True).len("requests")
        counts.write_csv(self._file(f"gateway/{first}.csv"))

    def label(self) -> None:
        """Write labels for some logged replies. Each simulated rater now and then gives the right label's neighbour."""
        logged = pl.read_parquet(sorted(self.folder.glob("logs/*"))).drop_nulls("reply").to_dicts()
        labels = [
            {"id": request["id"], "rater": rater}
            | {name: slipped(self.rng, _label(request, name), anchors) for name, anchors in judge.ANCHORS.items()}
            for request in self.rng.sample(logged, _LABELLED)
            for rater in RATERS
        ]
        pl.from_dicts(labels).write_csv(self._file("labels/simulated.csv"))

    def _requests(self, day: date) -> Iterator[dict[str, Any]]:
        rng, midnight, week = self.rng, datetime.combine(day, time(), UTC), (day - _SALE_FROM).days // 7
        languages = _LANGUAGES | ({"pt": 12} if day >= _PORTUGUESE_FROM else {})
        for session in range(_SESSIONS_A_DAY):
            [language] = rng.choices(list(languages), list(languages.values()))
            article = _ON_SALE[week] if 0 <= week < len(_ON_SALE) and rng.random() < 0.4 else rng.choice(_GOODS)
            order, began = f"#{rng.randrange(1000, 10_000)} {article}.", midnight + timedelta(rng.uniform(0, 0.99))
            shared = {"session": f"{day}-{session}", "system": rng.choice(self.serving), "language": language}
            for turn in range(rng.choice((1, 1, 2))):
                message = " ".join([order, *rng.sample(list(ANSWERS[language]), 2)])
                request = {"id": f"{day}-{session}-{turn}", "timestamp": began + timedelta(minutes=turn)}
                yield self._served(request | shared | {"message": message})

    def _served(self, request: dict[str, Any]) -> dict[str, Any]:
        rng = self.rng
        if rng.random() < 0.005:
            return request | {"reply": None, "latency_ms": 30_000, "error": "timeout", "action": None}
        request["reply"] = getattr(replies, request["system"])(_item(request))
        is_sent = rng.random() < _SENT[_label(request, "answers")]
        action = "sent" if is_sent else "escalated" if rng.random() < 0.2 else "rewritten"
        return request | {"latency_ms": round(rng.lognormvariate(6.5, 0.35)), "error": None, "action": action}

    def _file(self, name: str) -> Path:
        (self.folder / name).parent.mkdir(exist_ok=True)
        return self.folder / name


def _item(request: Mapping[str, Any]) -> dict[str, Any]:
    return {"input": request["message"], "attributes": request}


def _label(request: Mapping[str, Any], dimension: str) -> str:
    return judge.label(_item(request), request["reply"], dimension)
