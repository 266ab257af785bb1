"""Everything that resumes a run, as named tensors, which need no pickle."""

from typing import Any

from lightning.pytorch import Trainer
from torch import Tensor

from lengthgen.training.learner import Learner

State = dict[str, Tensor]


def snapshot(trainer: Trainer, learner: Learner) -> State:
    state = {f"model/{name}": weight for name, weight in learner.model.state_dict().items()}
    moments = trainer.optimizers[0].state_dict()["state"]
    for index, folder in _folders(trainer).items():
        state |= {f"{folder}/{name}": value for name, value in moments.get(index, {}).items()}
    return state | {"losses": learner.losses[: trainer.global_step], "totals": learner.totals}


def restore(trainer: Trainer, learner: Learner, state: State) -> None:
    """Once the optimiser exists, and before the first batch is asked for."""
    done = len(state["losses"])
    learner.model.load_state_dict(_under("model", state))
    learner.losses[:done] = state["losses"]
    learner.totals.copy_(state.get("totals", learner.totals))  # format 1 has none
    optimizer = trainer.optimizers[0]
    moments = {index: _under(folder, state) for index, folder in _folders(trainer).items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    schedule: Any = trainer.lr_scheduler_configs[0].scheduler
    schedule.last_epoch = done
    for group, factor in zip(optimizer.param_groups, schedule.lr_lambdas, strict=True):
        group["lr"] = group["initial_lr"] * factor(done)
    loop = trainer.fit_loop.epoch_loop  # Lightning sets these from its own pickles only
    loop.manual_optimization.optim_step_progress.total.completed = done
    loop._batches_that_stepped = done


def _folders(trainer: Trainer) -> dict[int, str]:
    """Each weight's place in the state: 0/N under AdamW, and 1/N under Muon."""
    groups = trainer.optimizers[0].param_groups
    is_muon = [group["name"] == "muon" for group in groups for _ in group["params"]]
    first_muon = is_muon.count(False)
    return {i: f"1/{i - first_muon}" if muon else f"0/{i}" for i, muon in enumerate(is_muon)}


def _under(folder: str, state: State) -> State:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): v for name, v in state.items() if name.startswith(prefix)}
