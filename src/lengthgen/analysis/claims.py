"""The kinds of claim: what each says, and the rule that gives its effect.

A rule is a function of the evidence and of the experiments that a case names. This file imports no
pandas, so that a study's claims can be checked before the workflow starts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from lengthgen.config.entries import CLAIMS
from lengthgen.config.settings import Settings
from lengthgen.errors import LengthgenError, unknown

if TYPE_CHECKING:
    from pandas import Series

    from lengthgen.analysis.evidence import Evidence
    from lengthgen.study import Study

# Goes up whenever the same tables would give other scores, claims or figure data.
RULES_VERSION = 2


class Contrast(NamedTuple):
    """Values by seed. The effect is the mean of `values`, less that of `rival` if there is one."""

    values: Series
    rival: Series | None = None
    bounds: tuple[float, float] = (-1, 1)  # of the effect
    under_margin: float = 0  # a second effect, which the claim needs to stay under its margin


@dataclass(frozen=True)
class Kind:
    statement: str
    rule: Callable[..., Contrast]
    subject: str  # a case in words: a template over its experiments
    count: int | None  # of experiments that a case names; None is two or more
    figure: str  # the kind of figure that shows it
    baseline: bool  # the rule also gets the last experiment's baseline
    ends_only: bool  # the rule gets the first and the last experiment alone

    @property
    def effect(self) -> str:
        return str(self.rule.__doc__).partition("\n")[0].rstrip(".")


KINDS: dict[str, Kind] = {}


def claim(
    statement: str,
    subject: str = "{0.in_words}",
    count: int | None = 1,
    figure: str = "curves",
    baseline: bool = False,
    ends_only: bool = False,
) -> Callable:
    """Registers a rule under its name. Its docstring's first line says what the effect is."""

    def register(rule: Callable[..., Contrast]) -> Callable[..., Contrast]:
        KINDS[rule.__name__] = Kind(statement, rule, subject, count, figure, baseline, ends_only)
        return rule

    return register


@claim("A task inherits the length range of a related task", baseline=True)
def transfer(evidence: Evidence, joint: str, alone: str) -> Contrast:
    """T jointly - T alone."""
    return Contrast(evidence.final(joint), evidence.final(alone))


@claim(
    "An unrelated task gives less than a related one",
    "{0.main_in_words} with {1.aux_in_words}",
    count=2,
    baseline=True,
)
def control(evidence: Evidence, related: str, unrelated: str, alone: str) -> Contrast:
    """T related - T unrelated; T unrelated - T alone must also stay under the margin."""
    gain = evidence.final(unrelated).mean() - evidence.final(alone).mean()
    return Contrast(evidence.final(related), evidence.final(unrelated), under_margin=gain)


@claim("Two auxiliary tasks beat one", count=None)
def both_aux(evidence: Evidence, both: str, *singles: str) -> Contrast:
    """T with both - the better T with one."""
    better = max(map(evidence.final, singles), key=lambda scores: scores.mean())
    return Contrast(evidence.final(both), better)


@claim(
    "The more relevant auxiliary task gives more",
    "{0.main_in_words}: {0.aux_in_words} over {1.aux_in_words}",
    count=2,
)
def relevance(evidence: Evidence, more: str, less: str) -> Contrast:
    """T with the more relevant task - T with the other."""
    return Contrast(evidence.final(more), evidence.final(less))


@claim("Rotary positions (RoPE) transfer better than none", count=2, figure="gaps")
def rope(evidence: Evidence, rotary: str, none: str) -> Contrast:
    """Gap without positions - gap with RoPE."""
    return Contrast(-evidence.final(rotary, "gap"), -evidence.final(none, "gap"))


@claim("Transfer is best up to twice or half the length", count=None, figure="length_grid")
def ratio(evidence: Evidence, *cells: str) -> Contrast:
    """Share of the gap closed: lengths within a factor of 2 - lengths further apart.

    Cells of equal lengths are on neither side, since they have no gap to close.
    """
    grid = evidence.length_grid(cells).query("no_transfer_gap > 0")
    near, far = grid.query("no_transfer_gap <= 0.5"), grid.query("no_transfer_gap > 0.5")
    closed = [side.groupby("seed")["closed"].mean() for side in (near, far)]
    least = [(1 - 1 / side["no_transfer_gap"]).mean() for side in (near, far)]  # at a gap of 1
    return Contrast((closed[0] - closed[1]).dropna(), bounds=(least[0] - 1, 1 - least[1]))


@claim("Transfer comes and goes during training", figure="dynamics")
def instability(evidence: Evidence, joint: str) -> Contrast:
    """The largest fall of T between learned checkpoints - that of the trained lengths."""
    return Contrast(
        evidence.largest_fall(joint, "transfer") - evidence.largest_fall(joint, "trained")
    )


@claim(
    "More pretraining generalizes further",
    "{0.main_in_words}",
    count=None,
    figure="pretraining",
    ends_only=True,
)
def pretraining(evidence: Evidence, earliest: str, latest: str) -> Contrast:
    """Accuracy past the training length: latest - earliest starting weights."""
    return Contrast(evidence.final(latest, "beyond"), evidence.final(earliest, "beyond"))


@claim("Transfer also occurs in a pretrained model", count=2)
def finetuned(evidence: Evidence, related: str, unrelated: str) -> Contrast:
    """T related - T unrelated."""
    return Contrast(evidence.final(related), evidence.final(unrelated))


@claim("Transfer comes with shared attention heads", figure="circuits")
def circuits(evidence: Evidence, joint: str) -> Contrast:
    """Spearman correlation of the gap and the map difference, over learned checkpoints."""
    return Contrast(evidence.correlation(joint, "map_difference"))


@claim("Transfer comes with shared attention patterns", figure="circuits")
def circuits_attention(evidence: Evidence, joint: str) -> Contrast:
    """Spearman correlation of the gap and the attention difference, over learned checkpoints."""
    return Contrast(evidence.correlation(joint, "attention_difference"))


class Claim(Settings):
    """One case of a kind of claim."""

    kind: str
    case: str
    experiments: tuple[str, ...]
    margin: float
    subject: str = ""
    caveat: str = ""  # why its verdict is not to be counted
    figure: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.case}" if self.case else self.kind


def claims_of(study: Study) -> list[Claim]:
    claims = []
    for name, entry in study.claims.items():
        if name not in KINDS:
            raise LengthgenError(f"{CLAIMS}: {unknown('kind of claim', name, KINDS)}")
        kind = KINDS[name]
        for case, names in entry.cases.items():
            if len(names) != (wanted := kind.count or max(2, len(names))):
                raise LengthgenError(
                    f"{CLAIMS}: {name}: {case} names {len(names)} experiments, not {wanted}"
                )
            experiments = [study.experiments[name] for name in names]
            showing = (
                figure
                for figure, spec in study.figures.items()
                if spec.kind == kind.figure and names[-1] in spec.experiments
            )
            claims.append(
                Claim(
                    kind=name,
                    case=case,
                    experiments=names,
                    margin=entry.margin,
                    subject=kind.subject.format(*experiments),
                    caveat=next(filter(None, (e.caveat for e in experiments)), ""),
                    figure=next(showing, ""),
                )
            )
    return claims
