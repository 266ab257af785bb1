"""`lengthgen bench`."""

import json
import sys
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lengthgen.commands.init import copy_template
from lengthgen.config.settings import Architecture, Member, Run
from lengthgen.errors import LengthgenError, unknown
from lengthgen.store.provenance import provenance
from lengthgen.study import load_study
from lengthgen.tasks import Task

HEADLINE = "paper/3a"
UNTUNED = "untuned"
CASES = [f"{scale}/{group}" for scale in ("paper", "laptop") for group in ("3a", "4c", "6")]
STEPS = [*CASES, UNTUNED]
WHOLE_RUNS = ["run/laptop/4c", "run/laptop/9b_released", "run/laptop/3a", "run/workstation/3a"]
# A CPU gets a sixteenth of a GPU's batch for the large models.
CPU_SHARE, TEST_EXAMPLES = 16, {"paper": 1024, "laptop": 128}


def bench(quick: bool, as_json: bool, names: list[str] | None) -> None:
    """Each case in a new study with the paper's config, so that it finds no run and leaves none."""
    names = names or ([HEADLINE] if quick else [*STEPS, *WHOLE_RUNS[:2]])
    for name in set(names) - {*STEPS, *WHOLE_RUNS}:
        raise LengthgenError(unknown("case", name, [*STEPS, *WHOLE_RUNS]))
    if not find_spec("transformers"):
        raise LengthgenError("the benchmark needs Transformers: install the `transformers` extra")

    import torch

    from lengthgen.bench.whole_runs import measure_run
    from lengthgen.training.devices import best_device, device_name

    device, steps, runs = best_device(), {}, {}
    for name in names:
        with TemporaryDirectory() as folder, chdir(folder):
            copy_template(Path())
            print(f"timing {name}", file=sys.stderr, flush=True)
            if name in WHOLE_RUNS:
                runs[name] = measure_run(*name.split("/")[1:])
            else:
                steps[name] = _measure_steps(name, device)
    first: dict[str, Any] = next(iter(steps.values()), {})
    report = {
        **{key: first.get(key) for key in ("train_speedup", "eval_speedup")},
        "device": device_name(device),
        "threads": torch.get_num_threads(),
        "made_by": provenance("torch", "transformers"),
        "cases": steps,
        "runs": runs,
    }
    tables = [table(report) for table, cases in ((_table, steps), (_runs_table, runs)) if cases]
    print(json.dumps(report, indent=1) if as_json else "\n\n".join(tables))


def _measure_steps(name: str, device: Any) -> dict[str, Any]:
    import torch

    from lengthgen.bench.measure import Case, measure

    run, examples, batches = _run(name), TEST_EXAMPLES.get(name.split("/")[0], 1024), 16
    if device.type == "cpu" and not name.startswith("laptop"):
        smaller = run.training.model_copy(update={"batch": run.training.batch // CPU_SHARE})
        run, examples, batches = (
            run.model_copy(update={"training": smaller}),
            examples // CPU_SHARE,
            2,
        )
    torch.compiler.reset()
    return measure(Case(run, examples, batches), device)


def _run(name: str) -> Run:
    if name != UNTUNED:
        scale, experiment = name.split("/")
        return load_study({"scale": scale}).trial(experiment).run
    # No scale has this shape, or these lengths: long examples, wide heads, shared keys.
    run = _run(HEADLINE)
    shape = Architecture(width=256, layers=4, heads=2, key_heads=1, mlp_width=688)
    group = (Member(task=Task("reverse_subtract"), limit=48), Member(task=Task("copy"), limit=96))
    training = run.training.model_copy(update={"model": shape, "batch": 512})
    return Run(group=group, training=training, seed=0)


def _table(report: dict[str, Any]) -> str:
    rates = {case["precision"]: round(case["matrix_gflops"]) for case in report["cases"].values()}
    lines = [
        "{device}, {threads} threads; ".format(**report) + f"matrix products in GFLOP/s: {rates}\n",
        "| case | batch | step, ms: ours / eager / compiled | faster by | of matrix rate "
        "| compiling, s: ours / theirs | test, ms: ours / `generate` | faster by | examples/s |",
        "|---" * 9 + "|",
    ]
    for name, result in report["cases"].items():
        compiling = [result["compile_seconds"].get(side, 0) for side in ("ours", "compiled")]
        cells = [
            name,
            str(result["batch"]),
            " / ".join(f"{ms:.1f}" for ms in result["step_ms"].values()),
            f"{result['train_speedup']:.1f}",
            f"{result['share_of_matrix_rate']:.0%}",
            " / ".join(f"{seconds:.0f}" for seconds in compiling),
            " / ".join(f"{ms:.0f}" for ms in result["eval_ms"].values()),
            f"{result['eval_speedup']:.1f}",
            f"{round(result['examples_per_second'], -3):,.0f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _runs_table(report: dict[str, Any]) -> str:
    lines = [
        "| case | whole run, s: ours / eager / compiled | faster by | accuracy at the limit |",
        "|---" * 4 + "|",
    ]
    for name, result in report["runs"].items():
        seconds = " / ".join(f"{taken:.0f}" for taken in result["seconds"].values())
        accuracy = " / ".join(f"{share:.2f}" for share in result["accuracy"].values())
        lines.append(f"| {name} | {seconds} | {result['run_speedup']:.1f} | {accuracy} |")
    return "\n".join(lines)
