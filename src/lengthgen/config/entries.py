"""The config files and options, as users write them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lengthgen.config.reading import parse_yaml, read_yaml, validate
from lengthgen.config.settings import (
    Count,
    Positions,
    Positive,
    Pretrained,
    Settings,
    Training,
    up_to,
)
from lengthgen.tasks import MAX_GRID
from lengthgen.tasks.vocabulary import TAGS

FIRST_SEED = 43  # seeds 0 to 9 are for tuning
MAX_SEEDS = 100
MAX_TEST_EXAMPLES = 100_000
EXPERIMENTS, SCALES, FIGURES, CLAIMS = (
    Path("config", f"{name}.yaml") for name in ("experiments", "scales", "figures", "claims")
)
ROLES = ("main", "aux")
Changes = dict[str, Any]  # by path
PARAMS, PAPER_GAPS = Path("params.yaml"), Path("config/paper_fig10_gap.csv")


def _safe_name(name: object) -> str:
    """Names become file names and command arguments."""
    if not re.fullmatch(r"[A-Za-z0-9]\w{0,59}", str(name), re.ASCII):
        raise ValueError(f"{name!r} can't be a name; allowed: up to 60 letters, digits and _")
    return str(name)


def check_label(label: object, longest: int = 60) -> str:
    """Of a swept value, such as `1e-3`. It becomes part of its experiment's name."""
    if not re.fullmatch(rf"\w[\w.+-]{{0,{longest - 1}}}", str(label), re.ASCII):
        raise ValueError(f"{label!r:.80} can't be in a name; allowed: letters, digits and _ . + -")
    return str(label)


def _dotted(changes: Any) -> Any:
    """`{model: {width: 8}}`, as DVC writes it, is `{model.width: 8}`. So is `model.width=8`."""
    if isinstance(changes, str | list):
        pairs = [
            str(text).partition("=")
            for text in ([changes] if isinstance(changes, str) else changes)
            if text
        ]
        if not all(equals for _, equals, _ in pairs):
            raise ValueError("write each as in optimizer.rate=0.003")
        changes = {path.strip(): parse_yaml(value, path) for path, _, value in pairs}
    if not isinstance(changes, dict):
        return changes or {}
    flat: Changes = {}
    for key, value in changes.items():
        nested = isinstance(value, dict) and value
        for path, leaf in _dotted(value).items() if nested else [("", value)]:
            if (path := f"{key}.{path}".removesuffix(".")) in flat:
                raise ValueError(f"{path} is given twice")
            flat[path] = leaf
    return flat


def _axes(sweep: Any) -> Any:
    """A mapping of lists under `model` names its settings. Any other mapping labels values."""
    if not isinstance(sweep, dict):
        return sweep or {}
    axes: Changes = {}
    for key, values in sweep.items():
        lists = isinstance(values, dict) and all(isinstance(v, list) for v in values.values())
        is_section = lists and values and key in (*ROLES, "model", "optimizer", "test")
        axes |= _dotted({key: values}) if is_section else {key: values}
    return axes


def _under(key: str) -> BeforeValidator:
    """The short form of an entry gives this key alone."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _length(length: object) -> object:
    if length not in ("short", "long") and not re.fullmatch(r"\d{1,9}", str(length), re.ASCII):
        raise ValueError(f"{length!r} is not a length; allowed: short, long or a whole number")
    return length


def _name_or_false(name: object) -> str:
    return "" if str(name).lower() in ("false", "no", "") else _safe_name(name)


def _split(value: object) -> object:
    """A flag gives a list as text, with or without its brackets."""
    if not isinstance(value, str | int):
        return value
    return str(value).strip("[] ").replace(",", " ").split()


def _seeds(value: Any) -> Any:
    """A count becomes that many seeds; `0,1` or `[0, 1]` lists them."""
    if re.fullmatch(r"-?\d{1,99}", str(value)):
        if not 1 <= int(value) <= MAX_SEEDS:
            raise ValueError(f"{value} is out of range; allowed: 1 to {MAX_SEEDS}, or a list")
        return range(FIRST_SEED, FIRST_SEED + int(value))
    return _split(value)


Name = Annotated[str, BeforeValidator(_safe_name)]
Reference = Annotated[str, BeforeValidator(lambda name: check_label(name, 250))]  # to an experiment
Set = Annotated[Changes, BeforeValidator(_dotted)]
NameOrFalse = Annotated[str, BeforeValidator(_name_or_false)]
Length = Annotated[int | Literal["short", "long"], BeforeValidator(_length)]
TestCount = Annotated[int, up_to(MAX_TEST_EXAMPLES)]
Seeds = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**32)], ...],
    Field(min_length=1, max_length=MAX_SEEDS),
    BeforeValidator(_seeds),
    AfterValidator(lambda seeds: tuple(sorted(set(seeds)))),
]


class Options(Settings):
    """params.yaml, and `--config` on top of it."""

    scale: str = "laptop"
    seeds: Seeds | None = None
    pretrained: bool | None = None
    only: Annotated[tuple[str, ...], BeforeValidator(_split)] | None = None  # experiments
    set: Set = Field({})  # for every experiment that has the setting
    device: Literal["auto", "cpu", "cuda"] = "auto"
    allow_cpu: bool = False  # with `auto`, run a scale that needs a GPU where there is none
    fast: bool = True  # let stand-ins replace the definition's operations
    slurm_gpu_partition: str | None = None  # for the jobs that need a GPU
    slurm_gres: str | None = None  # such as gpu:1, for a cluster that doesn't take --gpus


class Tests(Settings):
    examples: TestCount  # for each task and length, of the trained model
    checkpoint_examples: TestCount  # the same, of earlier checkpoints
    circuit_examples: TestCount = 32


class Recipe(Training):
    short: Count
    long: Count
    reach: Annotated[float, Field(ge=1, le=10)] = 1.25  # tests go to this multiple of the longest
    grid: Annotated[int, up_to(MAX_GRID, 2)] = 8  # the side of the mazes' grid
    most_seeds: Count = MAX_SEEDS
    test: Tests | None = None  # in place of the scale's
    grid_lengths: Annotated[tuple[Count, ...], Field(max_length=32)] = ()  # values to sweep
    pretraining: dict[Name, Pretrained] = Field({})  # the same, earliest first
    caveat: str = ""  # why verdicts that rest on this recipe are not to be counted


class Scale(Settings):
    seeds: Seeds
    pretrained: bool
    test: Tests
    recipes: dict[Name, Recipe]
    needs_gpu: bool = False
    evidence: bool = True


class TaskEntry(Settings):
    lengths: Annotated[  # the longest, or the shortest and the longest
        tuple[Length, ...], Field(min_length=1, max_length=2), BeforeValidator(_listed)
    ]
    weight: Annotated[Positive, Field(ge=1e-6, le=1e6)] = 1.0


Tasks = dict[Name, Annotated[TaskEntry, _under("lengths")]]
NAMED_SWEEPS = {  # they have no baselines
    "lengths": {"short": "grid_lengths", "long": "grid_lengths"},
    "pretraining": {"model": "pretraining"},
}


class Entry(Settings):
    """An experiment, before a scale gives it sizes."""

    like: Name | None = None  # an earlier entry, whose recipe and tasks are the defaults
    recipe: Name | None = None
    main: Annotated[Tasks, Field(min_length=1, max_length=1)] | None = None
    aux: Annotated[Tasks, Field(max_length=len(TAGS) - 1)] = Field({})
    alone: NameOrFalse | None = None
    match_examples: bool = False  # its baseline gets no more main-task examples than it does
    horizon: Length | None = None
    positions: Positions | None = None
    set: Set = Field({})
    sweep: Annotated[Changes, BeforeValidator(_axes)] = Field({})
    matrix: Annotated[tuple[Name, ...], Field(max_length=16)] = ()  # every ordered pair of these
    circuits: bool = False
    optional: bool = False  # it runs only where `only` names it

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(sweep := data.get("sweep"), str)):
            return data
        if sweep not in NAMED_SWEEPS:
            raise ValueError("sweep: give each setting a list, as in {steps: [100, 200]}")
        return data | {"sweep": NAMED_SWEEPS[sweep], "alone": "false"}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.like or (self.recipe and (self.main or self.matrix))):
            raise ValueError("needs `recipe` and `main`, or `like`")
        if self.matrix and (self.main or self.aux or self.sweep):
            raise ValueError("`matrix` takes the place of `main`, `aux` and `sweep`")
        if self.matrix and not 2 <= len(self.matrix) == len({*self.matrix}):
            raise ValueError("`matrix` needs two or more tasks, each once")
        return self


class OwnTask(Settings):
    file: str  # which defines a function of the task's name
    data: Annotated[tuple[str, ...], Field(max_length=1000), BeforeValidator(_listed)] = ()


class Experiments(Settings):
    tasks: dict[Name, Annotated[OwnTask, _under("file")]] = Field({})
    experiments: dict[Name, Entry]


class FigureEntry(Settings):
    kind: Literal[
        "idea", "curves", "pretraining", "length_grid", "dynamics", "gaps", "patterns",
        "ablation_maps", "circuits", "groups", "mazes", "maze_example",
        "sweep", "matrix", "overlay", "loss", "errors",
    ]  # fmt: skip
    title: str
    experiments: tuple[Reference, ...] = ()
    against: dict[Reference, Reference] = Field(default={})  # a panel, and another to draw in it
    measure: str = ""
    paper: str = ""


class FigureSpec(FigureEntry):
    """A figure's entry, with what it needs to know of the experiments."""

    baselines: dict[str, str] = Field(default={})
    subjects: dict[str, str] = Field(default={})  # each experiment's tasks, in words
    swept: dict[str, dict[str, str]] = Field(default={})  # its place in a sweep
    entries: dict[str, str] = Field(default={})  # and that sweep's name
    caveats: tuple[str, ...] = ()

    @property
    def shown(self) -> list[str]:
        """Every experiment that it draws."""
        return list(
            dict.fromkeys([*self.experiments, *self.baselines.values(), *self.against.values()])
        )


Margin = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Case(Settings):
    experiments: Annotated[tuple[Reference, ...], Field(min_length=1)]
    margin: Margin | None = None  # in place of its kind's
    measure: str = ""


class ClaimEntry(Settings):
    margin: Margin
    measure: str = ""  # of `beats`
    cases: dict[str, Annotated[Case, _under("experiments")]] = Field({})


def read_options(overrides: dict[str, Any]) -> Options:
    written = (read_yaml(PARAMS) if PARAMS.exists() else None) or {}
    validate(Options, written, PARAMS)
    return validate(Options, written | overrides, "--config")
