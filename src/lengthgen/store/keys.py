"""Keys: a result is named by its settings and by the mathematics that made it."""

from functools import cache
from pathlib import Path
from typing import Any

from lengthgen.config.settings import Pretrained, Run, TestSet, shares
from lengthgen.store.files import sha256
from lengthgen.store.ledger import key, mathematics, syntax_hash, watch
from lengthgen.tasks import FAMILIES, Task


def run_key(run: Run) -> str:
    return key(run_settings(run), run_code(run))


def run_settings(run: Run) -> dict[str, Any]:
    """What a run's key covers besides code. Where a user keeps a file or a folder doesn't count."""
    training = run.training.model_dump(mode="json")
    training["checkpoints"] = run.training.checkpoint_steps
    if isinstance(model := run.training.model, Pretrained) and Path(model.name).is_dir():
        training["model"]["name"] = f"folder-{_folder_key(Path(model.name).resolve())}"
    group: list[dict[str, Any]] = [
        {"task": m.task.name, "grid": m.task.grid, "shortest": m.lengths[0], "limit": m.limit}
        for m in run.group
    ]
    if len(set(drawn := shares(run.group))) > 1:
        group = [member | {"share": share} for member, share in zip(group, drawn, strict=True)]
    return {"group": group, "symbols": run.symbols, "training": training, "seed": run.seed}


def run_code(run: Run) -> str:
    return training_code([m.task for m in run.group], isinstance(run.training.model, Pretrained))


def training_code(tasks: list[Task], pretrained: bool) -> str:
    unit = "finetuning" if pretrained else "training"
    return key(mathematics(unit), [task_key(task) for task in tasks])


def test_set_key(test_set: TestSet) -> str:
    sizes = test_set.lengths[0], test_set.longest, test_set.examples
    return key(task_key(test_set.task), sizes, mathematics("test_sets"))


@cache
def task_key(task: Task) -> str:
    if not task.file:
        return key(task.name, task.grid, mathematics(FAMILIES[task.name]))
    needs = [(module.name, syntax_hash(module.source, module.file)) for module in task.modules]
    needs += sorted((Path(data.file).name, data.sha256) for data in task.data)
    return key(task.name, syntax_hash(task.source, task.file), mathematics("own_tasks"), *needs)


@cache
def _folder_key(folder: Path) -> str:
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
    for path in paths:
        watch(path)
    return key([sha256(path) for path in paths])
