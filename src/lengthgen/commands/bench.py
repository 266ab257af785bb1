"""`lengthgen bench`."""

import json
import sys
from importlib.util import find_spec
from typing import Any

from lengthgen.config.settings import Architecture, Member, Run
from lengthgen.errors import LengthgenError, unknown
from lengthgen.store.provenance import provenance
from lengthgen.study import load_study
from lengthgen.tasks import Task

HEADLINE = "paper/3a"
UNTUNED = "untuned"
CASES = [f"{scale}/{group}" for scale in ("paper", "laptop") for group in ("3a", "4c", "6")]
# A CPU gets a sixteenth of a GPU's batch for the large models.
CPU_SHARE, TEST_EXAMPLES = 16, {"paper": 1024, "laptop": 128}


def bench(quick: bool, as_json: bool, names: list[str] | None) -> None:
    names = names or ([HEADLINE] if quick else [*CASES, UNTUNED])
    for name in set(names) - {*CASES, UNTUNED}:
        raise LengthgenError(unknown("case", name, [*CASES, UNTUNED]))
    if not find_spec("transformers"):
        raise LengthgenError("the benchmark needs Transformers: install the `transformers` extra")
    runs = {name: _run(name) for name in names}

    import torch

    from lengthgen.bench.measure import Case, measure
    from lengthgen.training.devices import best_device, device_name

    device, results = best_device(), {}
    for name, run in runs.items():
        print(f"timing {name}", file=sys.stderr, flush=True)
        case = Case(run, TEST_EXAMPLES.get(name.split("/")[0], 1024), batches=16)
        if device.type == "cpu" and not name.startswith("laptop"):
            smaller = run.training.model_copy(update={"batch": run.training.batch // CPU_SHARE})
            case = Case(
                run.model_copy(update={"training": smaller}), case.test_examples // CPU_SHARE, 2
            )
        torch.compiler.reset()
        results[name] = measure(case, device)
    report = {
        **{key: results[names[0]][key] for key in ("train_speedup", "eval_speedup")},
        "device": device_name(device),
        "threads": torch.get_num_threads(),
        "made_by": provenance("torch", "transformers"),
        "cases": results,
    }
    print(json.dumps(report, indent=1) if as_json else _table(report))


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
