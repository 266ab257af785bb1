"""The first picture: every claim in words, with its seeds, interval and margin, scale by scale."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lengthgen.analysis import wording
from lengthgen.analysis.schemas import Tables
from lengthgen.figures import style

LINE_INCHES, WORDS_INCHES, SCALE_INCHES = 0.128, 2.75, 1.95
# Verdicts that say nothing are grey. The word beside each carries the meaning, not the colour.
COLOURS = {"supported": style.GREEN, "suggestive": style.AUX, "not supported": style.MAIN}
COLOURS |= {"inconclusive": "#B8860B"}
MOST_LINES = 150  # the tables have the rest
SILENT = "#8C8C8C"


def draw_verdicts(scales: dict[str, Tables], path: Path, evidence: bool = True) -> None:
    """Each scale gives `claims`, `effects` and `runs`. The first says which claims are shown."""
    scales = with_claims_in_common(scales)
    claims = next(iter(scales.values()))["claims"]
    if len(claims) > MOST_LINES:
        claims = claims[claims["verdict"] != "not_run"].head(MOST_LINES)
    kinds = list(wording.by_kind(claims))
    height = sum(len(rows) + 1.35 for _, rows in kinds)
    with style.theme():
        longest = max((len(wording.subject(row)) for _, rows in kinds for row in rows), default=0)
        words_inches = max(WORDS_INCHES, 0.054 * longest)
        size = words_inches + SCALE_INCHES * len(scales), LINE_INCHES * height + 1.5
        figure = Figure(size, layout="constrained")
        widths = [words_inches, *[SCALE_INCHES] * len(scales)]
        words, *axes = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
        words.set(ylim=(height + 0.1, -0.7), xlim=(0, 1))
        words.set_axis_off()
        lines, line = {}, 0.5
        for kind, rows in kinds:
            heading = words.text(0, line, kind.statement, fontweight="bold", va="center", size=6.8)
            heading.set_in_layout(False)  # it may run on over the first scale, which is empty there
            for row in rows:
                lines[row.claim] = line = line + 1
                words.text(0.03, line, wording.subject(row), va="center", fontsize=6.5)
            line += 1.35
        for ax, (name, tables) in zip(axes, scales.items(), strict=True):
            _scale(ax, name, tables, lines)
        _explain(figure, scales, evidence)
        style.save(figure, [path])


def with_claims_in_common(scales: dict[str, Tables]) -> dict[str, Tables]:
    """The first scale, and those that have judged one of its claims."""
    (first, own), *others = scales.items()
    return {first: own} | {
        name: tables
        for name, tables in others
        if tables["claims"]
        .query("verdict != 'not_run'")["claim"]
        .isin(own["claims"]["claim"])
        .any()
    }


def _scale(ax: Axes, name: str, tables: Tables, lines: dict[str, float]) -> None:
    claims = {row.claim: row for row in tables["claims"].itertuples()}
    for claim, line in lines.items():
        row: Any = claims.get(claim)
        if row is None or row.verdict == "not_run":
            ax.text(1.12, line, "not run", va="center", fontsize=6, color=style.PALE)
        else:
            _claim(ax, row, wording.effects_of(tables, row).dropna(), line)
    ax.set(xlim=(-1.05, 2.35), xticks=[-1, 0, 1], yticks=[], facecolor="none")
    ax.set_xlabel("effect", x=0.31)
    ax.spines["left"].set_visible(False)
    ax.spines["bottom"].set_bounds(-1, 1)
    ax.set_title(name, fontweight="bold", pad=15)
    sizes = _sizes(tables["runs"])
    ax.annotate(sizes, (0, 1), (0, 12), "axes fraction", "offset points", size=6, va="top")


def _claim(ax: Axes, row: Any, seeds: pd.Series, line: float) -> None:
    colour = COLOURS.get(verdict := wording.verdict(row), SILENT)
    ax.barh(line, 2.08, 0.86, left=-1.04, color=style.SHADE, zorder=0)
    ax.vlines(0, line - 0.5, line + 0.5, style.PALE, linewidth=0.6)
    ax.vlines(min(row.margin, 1), line - 0.43, line + 0.43, style.INK, linewidth=0.8, zorder=4)
    ax.hlines(line, max(row.low, -1.04), min(row.high, 1.04), colour, linewidth=4.5, alpha=0.35)
    spread = line + 0.6 * (np.arange(len(seeds)) - (len(seeds) - 1) / 2) / max(1, len(seeds) - 1)
    ax.scatter(seeds.clip(-1, 1), spread, 3, style.INK, linewidths=0, zorder=6)
    ax.plot(
        np.clip(row.effect, -1, 1),
        line,
        "D",
        color=colour,
        markersize=4.2,
        markeredgewidth=0,
        zorder=5,
    )
    weight = "bold" if verdict == "supported" else "normal"
    ax.text(1.12, line, verdict, va="center", fontsize=6, color=colour, fontweight=weight)


def _sizes(runs: pd.DataFrame) -> str:
    """A line for the models trained from scratch, and one for the fine-tuned ones."""
    lines = []
    for finetuned, group in runs.groupby(~runs["model"].str.contains(" wide, ")):
        sizes = dict.fromkeys(map(wording.rounded, group["parameters"].agg(["min", "max"])))
        models = "fine-tuned" if finetuned else "parameters"
        lines.append(f"{'-'.join(sizes)} {models}, {wording.seed_counts(group)}")
    return "\n".join(lines)


def _explain(figure: Figure, scales: dict[str, Tables], evidence: bool) -> None:
    dot: dict[str, Any] = {"linewidth": 0, "markeredgewidth": 0}
    entries = {
        "a seed": Line2D([], [], color=style.INK, marker="o", markersize=2, **dot),
        "the effect": Line2D([], [], color=SILENT, marker="D", markersize=4.2, **dot),
        "95% interval": Line2D([], [], color=SILENT, linewidth=4.5, alpha=0.35),
        "the margin to reach": Line2D([], [], color=style.INK, marker="|", linewidth=0),
    }
    corner = 0, 1 - 0.16 / figure.get_figheight()  # under the title
    figure.legend(entries.values(), entries, loc="upper left", bbox_to_anchor=corner, ncols=2)
    notes = [f"{verdict.capitalize()}: {meaning}." for verdict, meaning in wording.MEANINGS.items()]
    caveats = [caveat for t in scales.values() for caveat in wording.caveats(t["claims"])]
    notes += [f"Not counted: {caveat}." for caveat in dict.fromkeys(caveats)]
    about = "An effect is a difference in accuracy, or for shared heads and patterns a correlation."
    about += " Effects past 1 are drawn at 1." * any(
        t["effects"]["effect"].abs().max() > 1 for t in scales.values()
    )
    style.finish(figure, "Do the claims hold?", " ".join([about, *notes]), evidence)
