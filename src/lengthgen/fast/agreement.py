"""Puts each stand-in in place, and keeps it only where it computes what the definition does.

So an edit to `model/` always takes effect: at worst it costs one operation its stand-in.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lengthgen.fast.originals import is_edited
from lengthgen.fast.stand_ins import STAND_INS, StandIn
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Batch
from lengthgen.model.precision import autocast, precision

TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 6e-2}  # shares of a result's norm
LARGE = 4  # inputs of this spread show edits that an untrained model's small ones would hide
Call = tuple[nn.Module, tuple]


class Check(NamedTuple):
    function: Callable[..., Tensor]
    arguments: tuple
    dtype: torch.dtype
    gains: tuple[Tensor, ...] = ()  # that are enlarged for it, since a norm undoes large inputs


def accelerate(model: Llama, batch: Batch) -> None:
    """`batch` holds the longest examples that the model will read.

    Gradients are compared too if the model is in training mode.
    """
    device = model.embedding.device
    dtypes = dict.fromkeys((torch.float32, precision(device, model.shape.width)))
    with torch.set_grad_enabled(model.training):
        calls = {dtype: _calls(model, batch, dtype) for dtype in dtypes}
        for stand_in in (stand_in for stand_in in STAND_INS if device.type in stand_in.devices):
            obstacle = ""
            for module in stand_in.places(model):
                checks = [Check(model, (batch,), torch.float32)]
                if stand_in.is_kernel:
                    checks = list(_kernel_checks(stand_in, module, calls))
                obstacle = _replace(model, module, stand_in, checks) or obstacle
            if obstacle:
                line = f"{stand_in.operation} runs as `model/` defines it: its stand-in {obstacle}"
                print(line, file=sys.stderr, flush=True)


def _calls(model: Llama, batch: Batch, dtype: torch.dtype) -> list[Call]:
    """What each module is given in one pass."""
    calls: list[Call] = []
    with ExitStack() as hooks, autocast(model.embedding.device, dtype):
        for module in model.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda *call: calls.append(call)))
        model(batch)
    return calls


def _kernel_checks(
    stand_in: type[StandIn], module: nn.Module, calls: dict[torch.dtype, list[Call]]
) -> Iterator[Check]:
    """Real inputs and random ones. Only float32 is precise enough for large inputs."""
    for dtype, made in calls.items():
        for arguments in (arguments for called, arguments in made if called is module):
            random = partial(_noise, spread=LARGE if dtype == torch.float32 else 1)
            for change in (Tensor.detach, random):
                changed = (change(x).requires_grad_() if _is_float(x) else x for x in arguments)
                gains = (w for w in module.parameters() if w.ndim == 1 and change is random)
                yield Check(partial(stand_in.result, module), tuple(changed), dtype, tuple(gains))


def _replace(model: Llama, module: Any, stand_in: type[StandIn], checks: list[Check]) -> str:
    """Returns why not, if the stand-in can't take the module's place."""
    if is_edited(stand_in.operation):
        return "was written for other source, and the edit is not certified"
    definition, expected = type(module), [_results(model, check) for check in checks]
    classes: Any = stand_in, definition
    module.__class__ = _both(classes) if isinstance(module, StandIn) else stand_in
    try:
        module.attach(model)
        for check, results in zip(checks, expected, strict=True):
            pairs = zip(_results(model, check), results, strict=True)
            if not all(_is_close(*pair, TOLERANCES[check.dtype]) for pair in pairs):
                obstacle = "computes something else"
                break
        else:
            return ""
    except Exception as error:  # a missing library or compiler, an old card, an edited signature
        obstacle = f"can't run ({str(error).strip().partition(chr(10))[0] or repr(error)})"
    module.__class__ = definition
    return obstacle


@cache
def _both(stand_ins: Any) -> Any:
    return type(stand_ins[0].__name__, stand_ins, {})


def _results(model: Llama, check: Check) -> list[Tensor | None]:
    with ExitStack() as restoring:
        for gain in check.gains:
            gain.data *= LARGE**2  # a power of two, which dividing undoes exactly
            restoring.callback(gain.data.div_, LARGE**2)
        return _output_and_gradients(model, check)


def _output_and_gradients(model: Llama, check: Check) -> list[Tensor | None]:
    """By the inputs, and by every weight that it depends on."""
    with autocast(model.embedding.device, check.dtype):
        output = check.function(*check.arguments)
    if not output.requires_grad:
        return [output]
    inputs = [
        x for x in (*check.arguments, *model.parameters()) if _is_float(x) and x.requires_grad
    ]
    gradients = torch.autograd.grad(output, inputs, _noise(output, seed=1), True, allow_unused=True)
    return [output.detach(), *gradients]


def agrees(stand_in: Callable[[Tensor], Tensor], definition: Callable, like: Tensor) -> bool:
    """For a function outside the model, on an input of norm 1."""
    x = _noise(like, spread=like.numel() ** -0.5)
    try:
        return _is_close(stand_in(x), definition(x), TOLERANCES[torch.float32])
    except Exception:  # as above
        return False


def _is_close(found: Tensor | None, expected: Tensor | None, tolerance: float) -> bool:
    if found is None or expected is None or found.shape != expected.shape:
        return found is expected
    error, size = (found.float() - expected.float()).norm(), expected.float().norm()
    return bool(error <= tolerance * size + 1e-6)


def _is_float(x: object) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()


def _noise(like: Tensor, spread: float = 1, seed: int = 0) -> Tensor:
    return (spread * torch.randn(like.shape, generator=torch.Generator().manual_seed(seed))).to(
        like
    )
