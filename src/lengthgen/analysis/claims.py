"""Verdicts on the paper's claims, by the rules in docs/method.md. The seed is the unit."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from lengthgen.analysis import measures
from lengthgen.analysis.schemas import Tables, from_rows
from lengthgen.spec.config import ClaimKind, ClaimSpec, claim_name

ALPHA = 0.05
Names = tuple[str, ...]
Values = NDArray[np.float64]


class Contrast(NamedTuple):
    """The effect is the mean of `high`, less the mean of `low` where there are two arms."""

    high: Values
    low: Values | None = None
    holds: bool = True  # a further condition of the claim


class Evidence:
    """The rules, each from the experiments that a claim names to one value a seed."""

    def __init__(self, tables: Tables) -> None:
        self.tables, self.final = tables, measures.final(tables["scores"])
        self.baselines = dict(
            zip(tables["runs"]["experiment"], tables["runs"]["alone"], strict=True)
        )
        self.learned = measures.all_learned(tables["accuracy"])

    def arms(self, kind: ClaimKind, names: Names) -> Names:
        """Every experiment that the claim rests on."""
        if kind == "pretraining":
            return names[0], names[-1]
        if kind in ("transfer", "control"):
            return *names, self.baselines.get(names[-1], "")
        return names

    def rule(self, kind: ClaimKind, margin: float) -> Callable[..., Contrast]:
        rules: dict[ClaimKind, Callable[..., Contrast]] = {
            "transfer": self.transfers_more,
            "control": partial(self.control, margin),
            "both_aux": self.transfers_more,
            "relevance": self.transfers_more,
            "finetuned": self.transfers_more,
            "rope": lambda rope, nope: Contrast(self.of(nope, "gap"), self.of(rope, "gap")),
            "pretraining": lambda a, z: Contrast(self.of(z, "beyond"), self.of(a, "beyond")),
            "ratio": self.ratio,
            "instability": self.instability,
            "circuits": partial(self.moves_with_gap, "map_difference"),
            "circuits_attention": partial(self.moves_with_gap, "attention_difference"),
        }
        return rules[kind]

    def of(self, experiment: str, measure: str = "transfer") -> Values:
        return measures.of(self.final, [experiment])[measure].to_numpy()

    def transfers_more(self, experiment: str, *rivals: str) -> Contrast:
        return Contrast(self.of(experiment), max(map(self.of, rivals), key=np.mean))

    def control(self, margin: float, related: str, control: str, alone: str) -> Contrast:
        little_transfer = self.of(control).mean() - self.of(alone).mean() < margin
        return Contrast(self.of(related), self.of(control), bool(little_transfer))

    def ratio(self, *cells: str) -> Contrast:
        """Cells of equal lengths are on neither side: they have no length to transfer to."""
        grid = measures.of(self.final, cells).merge(measures.limits(self.tables["accuracy"]))
        apart = np.abs(np.log2(grid["main_length"] / grid["aux_length"]))
        far, near = (grid[rows].groupby("seed")["gap"].mean() for rows in (apart > 1, apart == 1))
        return Contrast((far - near).to_numpy())

    def instability(self, experiment: str) -> Contrast:
        course = measures.of(self.tables["scores"], [experiment])
        late = course[course["step"] > course["step"].max() / 2].groupby("seed")
        return Contrast((late["transfer"].std() - late["trained"].std()).to_numpy())

    def moves_with_gap(self, measure: str, experiment: str) -> Contrast:
        """A seed with no correlation to take, for want of learned or differing points, counts 0."""
        correlations = []
        for _, course in measures.of(self.courses, [experiment]).groupby("seed"):
            points = course.loc[course["learned"], ["gap", measure]]
            defined = len(points) > 2 and (points.nunique() > 1).all()
            correlations.append(stats.spearmanr(points).statistic if defined else 0)
        return Contrast(np.array(correlations, float))

    @cached_property
    def courses(self) -> pd.DataFrame:
        return measures.circuit_course(self.tables)


def judge(tables: Tables, claims: dict[ClaimKind, ClaimSpec]) -> pd.DataFrame:
    evidence, rows = Evidence(tables), []
    for kind, claim in claims.items():
        for case, names in claim.cases.items():
            row = {"claim": claim_name(kind, case), "margin": claim.margin}
            rows.append(row | _verdict(evidence, kind, names, claim.margin))
    return from_rows("claims", rows)


def _verdict(evidence: Evidence, kind: ClaimKind, names: Names, margin: float) -> dict:
    arms = evidence.arms(kind, names)
    if not set(arms) <= set(evidence.learned.index):
        return {"seeds": 0, "verdict": "not_run"}
    contrast = evidence.rule(kind, margin)(*arms)
    samples = [sample for sample in contrast[:2] if isinstance(sample, np.ndarray)]
    if any(not len(sample) or np.isnan(sample).any() for sample in samples):
        return {"seeds": 0, "verdict": "not_run"}  # the runs lack the lengths that the rule needs
    result = _statistics(samples)
    if not evidence.learned[list(arms)].all():
        verdict = "not_learned"
    elif round(result["effect"], 9) < margin or not contrast.holds:
        verdict = "not_supported"
    else:
        verdict = "supported" if result["p"] <= ALPHA else "suggestive"
    return result | {"verdict": verdict}


def _statistics(samples: list[Values]) -> dict:
    """Welch's or Student's 95% interval, and a one-sided permutation test."""

    def effect_of(high: Values, *low: Values, axis: int = -1) -> Values:
        return high.mean(axis) - sum(sample.mean(axis) for sample in low)

    effect, seeds = float(effect_of(*samples)), min(map(len, samples))
    if seeds < 2:
        return {"effect": effect, "p": np.nan, "seeds": seeds}
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    reach = 0.0
    if variances.sum() > 1e-20:
        freedom = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
        reach = stats.t.ppf(1 - ALPHA / 2, freedom) * variances.sum() ** 0.5
    kind = "independent" if len(samples) == 2 else "samples"  # one sample: flip its signs
    test = stats.permutation_test(
        samples, effect_of, permutation_type=kind, alternative="greater", rng=0
    )
    return {
        "effect": effect,
        "low": effect - reach,
        "high": effect + reach,
        "p": test.pvalue,
        "seeds": seeds,
    }
