"""Finds whether a judge and a system are of one model family, as far as the configuration, store and logs tell."""

from contextlib import suppress

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.judging.family import families_in, families_of
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System, resolve_system
from evalpipe.traffic.run import ingest


def judge_families(workspace: Workspace, judge: Judge) -> frozenset[str]:
    if judge.kind == COMPUTED:
        return frozenset()
    return families_of(workspace.config.judges[judge.name], f"judges.{judge.name}")


def shared_families(workspace: Workspace, judge: Judge, system: System) -> frozenset[str]:
    families = judge_families(workspace, judge)
    return families and families & (_served(workspace) if system.kind == LOGGED else _behind(workspace, system))


def same_family_systems(workspace: Workspace, judge: Judge) -> list[str]:
    """Return the systems that share a family with the judge, among those that can be resolved here."""
    names = []
    for name in [*workspace.config.systems, LOGGED]:
        with suppress(EvalpipeError):
            names += [name] if shared_families(workspace, judge, resolve_system(workspace, name)) else []
    return names


def _behind(workspace: Workspace, system: System) -> frozenset[str]:
    config = workspace.config.systems.get(system.name)
    if config and config.family:
        return families_of(config, f"systems.{system.name}")
    # The tuple names a past system's model too: first if it is a model, and otherwise after what calls it.
    words = system.elements["model"].split()
    named = words[0] if system.kind == "model" else next(iter(words[1:-1]), "version")
    return frozenset() if named == "version" else families_in(named)


def _served(workspace: Workspace) -> frozenset[str]:
    names = ingest.scan_traffic(workspace).select(pl.col("system").drop_nulls().unique()).collect()["system"]
    return frozenset().union(*map(families_in, names))
