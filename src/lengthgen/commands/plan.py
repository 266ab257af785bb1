"""`lengthgen plan`."""

from itertools import groupby
from typing import Any

from lengthgen.analysis.claims import claims_of
from lengthgen.config.cost import cost_of, duration, time_left
from lengthgen.config.settings import Member
from lengthgen.store import keeping
from lengthgen.study import load_study


def plan(**options: Any) -> None:
    study = load_study(options)
    claims_of(study)
    keeping.keep_and_restore()
    order = list(study.experiments)
    trials = sorted(study.trials, key=lambda trial: order.index(trial.experiment.name))
    width = max([14, *(len(trial.experiment.name) for trial in trials)]) + 2
    columns = f"{'trained':>8}{'FLOP a run':>12}{'1 core':>11}{'1 H100':>11}  tasks"
    print("experiment".ljust(width) + columns)
    for experiment, group in groupby(trials, lambda trial: trial.experiment):
        found = [trial.is_trained() for trial in group]
        cost = cost_of(experiment)
        times = "".join(f"{duration(cost.seconds(device)):>11}" for device in ("cpu", "gpu"))
        tasks = ", ".join(f"{member.task.name} ({_lengths(member)})" for member in experiment.group)
        trained = f"{sum(found)}/{len(found)}"
        print(f"{experiment.name:<{width}}{trained:>8}{cost.flops:>12.1e}{times}  {tasks}")
    runs = {trial.key: trial for trial in trials}.values()
    left = [trial.experiment for trial in runs if not trial.is_trained()]
    print(f"\n{study.options.scale}: {len(runs)} runs, of which {len(runs) - len(left)} exist.")
    if left:
        print(f"Estimated: {time_left(left)}.")
    optional = dict.fromkeys(
        e.entry for e in study.experiments.values() if e.optional and e.group[1:]
    )
    if optional and not study.options.only:
        print(f"Optional, with `only`: {', '.join(optional)}.")


def _lengths(member: Member) -> str:
    lengths = f"{member.shortest}-{member.limit}" if member.shortest else str(member.limit)
    return lengths if member.weight == 1 else f"{lengths}, weight {member.weight:g}"
