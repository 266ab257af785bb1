"""The kinds of claim: what each says, and the rule that gives its effect.

A rule is a function of the evidence and of the experiments that a case names. This file imports no
pandas, so that a study's claims can be checked before the workflow starts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from lengthgen.config.entries import CLAIMS, Case, ClaimEntry
from lengthgen.config.figures import SCORES
from lengthgen.config.settings import Settings
from lengthgen.errors import LengthgenError, unknown

if TYPE_CHECKING:
    from pandas import Series

    from lengthgen.analysis.evidence import Evidence
    from lengthgen.study import Study

# Goes up whenever the same tables would give other scores, claims or figure data.
RULES_VERSION = 2
NONE, LAST, ALL = slice(0), slice(-1, None), slice(None)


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
    figures: tuple[str, ...]  # the kinds of figure that show it
    baselines: slice  # the rule also gets the baselines of these experiments
    ends_only: bool  # the rule gets the first and the last experiment alone
    foils: int | None  # from this place on, a case's experiments are there only to be compared with

    @property
    def effect(self) -> str:
        return str(self.rule.__doc__).partition("\n")[0].rstrip(".")


KINDS: dict[str, Kind] = {}


def claim(
    statement: str,
    subject: str = "{0.in_words}",
    count: int | None = 1,
    figure: str = "curves",
    baselines: slice = NONE,
    ends_only: bool = False,
    foils: int | None = None,
) -> Callable:
    """Registers a rule under its name. Its docstring's first line says what the effect is."""

    def register(rule: Callable[..., Contrast]) -> Callable[..., Contrast]:
        KINDS[rule.__name__] = Kind(
            statement, rule, subject, count, tuple(figure.split()), baselines, ends_only, foils
        )
        return rule

    return register


@claim(
    "A task inherits the length range of a related task",
    figure="curves sweep matrix idea",
    baselines=LAST,
)
def transfer(evidence: Evidence, joint: str, alone: str) -> Contrast:
    """T jointly - T alone."""
    return Contrast(evidence.final(joint), evidence.final(alone))


@claim(
    "An unrelated task gives less than a related one",
    "{0.main_in_words} with {1.aux_in_words}",
    count=2,
    baselines=LAST,
    foils=1,
)
def control(evidence: Evidence, related: str, unrelated: str, alone: str) -> Contrast:
    """T related - T unrelated; T unrelated - T alone must also stay under the margin."""
    gain = evidence.final(unrelated).mean() - evidence.final(alone).mean()
    return Contrast(evidence.final(related), evidence.final(unrelated), under_margin=gain)


@claim("Two auxiliary tasks beat one", count=None, foils=1)
def both_aux(evidence: Evidence, both: str, *singles: str) -> Contrast:
    """T with both - the better T with one."""
    better = max(map(evidence.final, singles), key=lambda scores: scores.mean())
    return Contrast(evidence.final(both), better)


@claim(
    "The more relevant auxiliary task gives more",
    "{0.main_in_words}: {0.aux_in_words} over {1.aux_in_words}",
    count=2,
    foils=0,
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


@claim("Transfer also occurs in a pretrained model", count=2, foils=0)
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


@claim("More weight decay gives more transfer", count=2, figure="sweep")
def weight_decay(evidence: Evidence, more: str, less: str) -> Contrast:
    """T with more weight decay - T with less."""
    return Contrast(evidence.final(more), evidence.final(less))


@claim("A higher learning rate gives more transfer", count=2, figure="sweep")
def learning_rate(evidence: Evidence, higher: str, lower: str) -> Contrast:
    """T at the higher rate - T at the lower."""
    return Contrast(evidence.final(higher), evidence.final(lower))


@claim("A small RoPE base holds a lone task back", "{0.main_in_words}", count=2, figure="sweep")
def rope_base(evidence: Evidence, usual: str, small: str) -> Contrast:
    """T alone with the usual base - T alone with a small one."""
    return Contrast(evidence.final(usual), evidence.final(small))


@claim("The auxiliary tasks have to be long", count=2, figure="sweep")
def aux_length(evidence: Evidence, long: str, short: str) -> Contrast:
    """T with long auxiliary tasks - T with the same ones at the main task's lengths."""
    return Contrast(evidence.final(long), evidence.final(short))


@claim(
    "Shared heads predict which task helps which",
    "every pair of tasks",
    count=None,
    figure="matrix",
    baselines=ALL,
)
def shared_heads(evidence: Evidence, *arms: str) -> Contrast:
    """Spearman correlation, over task pairs, of the gain in T and the maps' likeness."""
    pairs, baselines = arms[: len(arms) // 2], arms[len(arms) // 2 :]
    return Contrast(-evidence.correlation_over_pairs(pairs, baselines))


@claim("One experiment beats another", "{0.name} over {1.name}", count=2, figure="overlay sweep")
def beats(evidence: Evidence, one: str, other: str, measure: str) -> Contrast:
    """How much better the first is, on the measure named: a gap and a loss are better lower."""
    sign = -1 if measure in ("gap", "test_loss") else 1
    size = math.inf if measure in ("test_loss", "first_error") else 1
    values = (sign * evidence.final(name, measure) for name in (one, other))
    return Contrast(next(values), next(values), bounds=(-size, size))


class Claim(Settings):
    """One case of a kind of claim."""

    kind: str
    case: str
    experiments: tuple[str, ...]
    margin: float
    measure: str = ""
    subject: str = ""
    caveat: str = ""  # why its verdict is not to be counted
    figure: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.case}" if self.case else self.kind


def claims_of(study: Study) -> list[Claim]:
    for name in study.claims.keys() - KINDS.keys():
        raise LengthgenError(f"{CLAIMS}: {unknown('kind of claim', name, KINDS)}")
    return [
        _claim(study, name, entry, case, written)
        for name, entry in study.claims.items()
        for case, written in (
            entry.cases | (_unjudged(study) if name == "transfer" else {})
        ).items()
    ]


def _unjudged(study: Study) -> dict[str, Case]:
    """Every experiment with a baseline has a `transfer` verdict, unless it is another's foil."""
    judged = {case.experiments[0] for case in study.claims["transfer"].cases.values()}
    for name, entry in study.claims.items():
        if (foils := KINDS[name].foils) is not None:
            judged.update(*(case.experiments[foils:] for case in entry.cases.values()))
    names = [name for name, e in study.experiments.items() if e.alone and name not in judged]
    for name in study.claims["transfer"].cases.keys() & names:
        raise LengthgenError(f"{CLAIMS}: transfer: {name} is the name of another experiment's case")
    return {name: Case(experiments=(name,)) for name in names}


def _claim(study: Study, name: str, entry: ClaimEntry, case: str, written: Case) -> Claim:
    kind, names, source = KINDS[name], written.experiments, f"{CLAIMS}: {name}: {case}"
    if len(names) != (wanted := kind.count or max(2, len(names))):
        raise LengthgenError(f"{source} names {len(names)} experiments, not {wanted}")
    experiments = [study.experiments[name] for name in names]
    measure, subject = written.measure or entry.measure, kind.subject.format(*experiments)
    if name == "beats":
        if (measure := measure or SCORES[0]) not in SCORES:
            raise LengthgenError(f"{source}: {unknown('measure', measure, SCORES)}")
        subject += f", on {measure}"
    elif measure:
        raise LengthgenError(f"{source}: only `beats` takes a measure")
    for lacking in (e for e in experiments[kind.baselines] if not e.alone):
        raise LengthgenError(f"{source}: {lacking.name} has no baseline; give it `alone`")
    for e in (
        experiments if name == "beats" and measure not in ("trained", "weakest", "beyond") else ()
    ):
        if len(e.group) < 2 if measure == "gap" else e.horizon <= e.group[0].limit:
            need = "an auxiliary task" if measure == "gap" else "a `horizon`"
            raise LengthgenError(f"{source}: {e.name} has no {measure} without {need}")
    showing = (
        figure
        for wanted_kind in kind.figures
        for figure, spec in study.figures.items()
        if spec.kind == wanted_kind and names[-1] in (*spec.experiments, *spec.baselines.values())
    )
    return Claim(
        kind=name,
        case=case,
        experiments=names,
        margin=entry.margin if written.margin is None else written.margin,
        measure=measure,
        subject=subject,
        caveat=next(filter(None, (e.caveat for e in experiments)), ""),
        figure=next(showing, ""),
    )
