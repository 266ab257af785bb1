"""What the claims' rules ask of the tables. Most answers are one value a seed."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from lengthgen.analysis import measures
from lengthgen.analysis.claims import KINDS, Claim
from lengthgen.analysis.schemas import DECIMALS, Tables


class MissingRuns(Exception):
    """The tables lack an experiment, or a measure of it."""


class Evidence:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.learned = measures.all_learned(tables["accuracy"])

    def arms(self, claim: Claim) -> tuple[str, ...]:
        """Every experiment that a claim rests on."""
        kind, names = KINDS[claim.kind], claim.experiments
        if kind.ends_only:
            names = names[0], names[-1]
        partners = names[kind.baselines]
        names += tuple(_rows(self.tables["runs"], name)["alone"].iloc[0] for name in partners)
        if not set(names) <= set(self.learned.index):
            raise MissingRuns
        return names

    def final(self, experiment: str, measure: str = "transfer") -> pd.Series:
        scores = measures.final(self._scores(experiment, measure))
        return scores.set_index("seed")[measure]

    def largest_fall(self, experiment: str, measure: str) -> pd.Series:
        return measures.largest_fall(self._scores(experiment, measure), measure)

    def correlation(self, experiment: str, measure: str) -> pd.Series:
        return measures.correlation_with_gap(_rows(self._circuits, experiment), measure)

    def correlation_over_pairs(self, pairs: Sequence[str], baselines: Sequence[str]) -> pd.Series:
        """Of T jointly - T alone and the last map difference, for the seeds with every pair."""
        gains, differences = {}, {}
        for pair, alone in zip(pairs, baselines, strict=True):
            gains[pair] = self.final(pair) - self.final(alone)
            last = measures.final(_rows(self._circuits, pair))
            differences[pair] = last.set_index("seed")["map_difference"]
        ranks = (
            pd.DataFrame(m).dropna().round(DECIMALS).rank(axis=1) for m in (gains, differences)
        )
        return next(ranks).corrwith(next(ranks), axis=1, drop=True)

    def length_grid(self, cells: Sequence[str]) -> pd.DataFrame:
        """Of the seeds that have every cell, so that each seed's mean is over the same ones."""
        grid = measures.length_grid(self.tables, cells)
        return grid[grid.groupby("seed")["experiment"].transform("size") == len(cells)]

    def _scores(self, experiment: str, measure: str) -> pd.DataFrame:
        return _rows(self.tables["scores"].dropna(subset=measure), experiment)

    @cached_property
    def _circuits(self) -> pd.DataFrame:
        return measures.circuit_course(self.tables)


def _rows(table: pd.DataFrame, experiment: str) -> pd.DataFrame:
    if (rows := table[table["experiment"] == experiment]).empty:
        raise MissingRuns
    return rows
