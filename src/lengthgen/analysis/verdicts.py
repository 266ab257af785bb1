"""From a claim's values by seed to its effect, interval, p-value and verdict."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from lengthgen.analysis.claims import KINDS, Claim, Contrast
from lengthgen.analysis.evidence import Evidence, MissingRuns
from lengthgen.analysis.schemas import DECIMALS, Tables, from_rows

ALPHA = 0.05
Values = NDArray[np.float64]


class Estimate(NamedTuple):
    """The interval is not yet cut to the values that the effect can take."""

    effect: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    seeds: int = 0  # with a value, in the smaller arm


def judge(tables: Tables, claims: list[Claim]) -> Tables:
    """The tables `claims`, a row a claim, and `effects`, a row for each of its seeds."""
    evidence, rows, effects = Evidence(tables), [], []
    for claim in claims:
        row: dict[str, Any] = {"claim": claim.name, "seeds": 0, "reached": 0, "verdict": "not_run"}
        row |= claim.model_dump(include={"margin", "subject", "caveat", "figure"})
        if (contrast := contrast_of(evidence, claim)) is not None:
            by_seed = _by_seed(contrast)
            effects += [[claim.name, seed, effect] for seed, effect in by_seed.items()]
            estimate = Estimate(*np.round(estimate_of(contrast), DECIMALS))
            learned = evidence.learned[list(evidence.arms(claim))].all()
            learned |= claim.measure in ("trained", "weakest")  # then learning is the question
            row |= estimate._asdict() | {
                "low": np.clip(estimate.low, *contrast.bounds),
                "high": np.clip(estimate.high, *contrast.bounds),
                "reached": (by_seed >= claim.margin).sum(),
                "best": by_seed.max(),
                "verdict": _verdict(contrast, estimate, claim.margin) if learned else "not_learned",
            }
        rows.append(row)
    return {"claims": from_rows("claims", rows), "effects": from_rows("effects", effects)}


def contrast_of(evidence: Evidence, claim: Claim) -> Contrast | None:
    """None where runs are missing."""
    try:
        contrast = KINDS[claim.kind].rule(
            evidence, *evidence.arms(claim), *filter(None, [claim.measure])
        )
    except MissingRuns:
        return None
    return contrast if len(contrast.values) else None


def estimate_of(contrast: Contrast) -> Estimate:
    """Welch's or Student's 95% interval, and a one-sided permutation test of arms or of signs."""
    arms = (contrast.values, contrast.rival)
    samples = [arm.dropna().to_numpy() for arm in arms if arm is not None]
    if not (seeds := min(map(len, samples))):
        return Estimate()
    effect = float(_effect(*samples))
    if seeds < 2:
        return Estimate(effect, seeds=seeds)
    test = stats.permutation_test(
        samples,
        _effect,
        permutation_type="independent" if len(samples) == 2 else "samples",
        alternative="greater",
        rng=0,
    )
    deviations = [sample - sample.mean() for sample in samples]  # SciPy warns of constant seeds
    if max(np.abs(deviation).max() for deviation in deviations) < 1e-9:
        low = high = 0.0
    elif len(samples) == 2:
        low, high = stats.ttest_ind(*deviations, equal_var=False).confidence_interval(1 - ALPHA)
    else:
        low, high = stats.ttest_1samp(*deviations, 0).confidence_interval(1 - ALPHA)
    return Estimate(effect, effect + low, effect + high, test.pvalue, seeds)


def _effect(values: Values, *rival: Values, axis: int = -1) -> Values:
    return values.mean(axis) - sum(sample.mean(axis) for sample in rival)


def _by_seed(contrast: Contrast) -> pd.Series:
    """Each seed against the other arm's mean, so that these average to the effect."""
    rival = 0 if contrast.rival is None else contrast.rival.mean()
    return (contrast.values - rival).round(DECIMALS)


def _verdict(contrast: Contrast, estimate: Estimate, margin: float) -> str:
    if contrast.values.notna().mean() < 0.5:
        return "inconclusive"
    if estimate.effect < margin:
        return "not_supported" if estimate.high < margin else "inconclusive"
    if round(contrast.under_margin, DECIMALS) >= margin > 0:
        return "not_supported"
    return "supported" if estimate.p <= ALPHA else "suggestive"
