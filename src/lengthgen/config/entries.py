"""The config files and options, as users write them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lengthgen.config.reading import read_yaml, validate
from lengthgen.config.settings import Count, Pretrained, Settings, Training, up_to
from lengthgen.tasks import MAX_GRID
from lengthgen.tasks.vocabulary import TAGS

FIRST_SEED = 43  # seeds 0 to 9 are for tuning
MAX_SEEDS = 100
MAX_TEST_EXAMPLES = 100_000
EXPERIMENTS, SCALES, FIGURES, CLAIMS = (
    Path("config", f"{name}.yaml") for name in ("experiments", "scales", "figures", "claims")
)
PARAMS, PAPER_GAPS = Path("params.yaml"), Path("config/paper_fig10_gap.csv")


def _safe_name(name: object) -> str:
    """Names become file names and command arguments."""
    if not re.fullmatch(r"[A-Za-z0-9]\w{0,59}", str(name), re.ASCII):
        raise ValueError(f"{name!r} can't be a name; allowed: up to 60 letters, digits and _")
    return str(name)


def _length(length: object) -> object:
    if length not in ("short", "long") and not re.fullmatch(r"\d{1,9}", str(length), re.ASCII):
        raise ValueError(f"{length!r} is not a length; allowed: short, long or a whole number")
    return length


def _name_or_false(name: object) -> str:
    return "" if str(name).lower() in ("false", "no", "") else _safe_name(name)


def _split(value: object) -> object:
    return str(value).replace(",", " ").split() if isinstance(value, str | int) else value


def _seeds(value: Any) -> Any:
    """A count becomes that many seeds; `0,1` or `[0, 1]` lists them."""
    if re.fullmatch(r"-?\d{1,99}", str(value)):
        if not 1 <= int(value) <= MAX_SEEDS:
            raise ValueError(f"{value} is out of range; allowed: 1 to {MAX_SEEDS}, or a list")
        return range(FIRST_SEED, FIRST_SEED + int(value))
    return _split(value)


Name = Annotated[str, BeforeValidator(_safe_name)]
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
    grid_lengths: Annotated[tuple[Count, ...], Field(max_length=32)] = ()  # for `sweep: lengths`
    pretraining: dict[Name, Pretrained] = Field({})  # for `sweep: pretraining`, earliest first
    caveat: str = ""  # why verdicts that rest on this recipe are not to be counted


class Scale(Settings):
    seeds: Seeds
    pretrained: bool
    test: Tests
    recipes: dict[Name, Recipe]
    needs_gpu: bool = False
    evidence: bool = True


class Entry(Settings):
    """An experiment, before a scale gives it sizes."""

    like: Name | None = None  # an earlier entry, whose recipe and tasks are the defaults
    recipe: Name | None = None
    main: Annotated[dict[Name, Length], Field(min_length=1, max_length=1)] | None = None
    aux: Annotated[dict[Name, Length], Field(max_length=len(TAGS) - 1)] = Field({})
    alone: NameOrFalse | None = None
    positions: Literal["rope", "none"] | None = None
    sweep: Literal["lengths", "pretraining"] | None = None
    circuits: bool = False

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.like or (self.recipe and self.main)):
            raise ValueError("needs `recipe` and `main`, or `like`")
        return self


class Experiments(Settings):
    tasks: dict[Name, str] = Field({})  # a user's own: the function's name, and its file
    experiments: dict[Name, Entry]


class FigureEntry(Settings):
    kind: Literal[
        "idea", "curves", "pretraining", "length_grid", "dynamics", "gaps", "patterns",
        "ablation_maps", "circuits", "groups", "mazes", "maze_example",
    ]  # fmt: skip
    title: str
    experiments: tuple[Name, ...] = ()
    against: dict[Name, Name] = Field(default={})  # an experiment, and another to draw in its panel
    paper: str = ""


class FigureSpec(FigureEntry):
    """A figure's entry, with what it needs to know of the experiments."""

    baselines: dict[str, str] = Field(default={})
    subjects: dict[str, str] = Field(default={})  # each experiment's tasks, in words
    caveats: tuple[str, ...] = ()

    @property
    def shown(self) -> list[str]:
        """Every experiment that it draws."""
        return list(
            dict.fromkeys([*self.experiments, *self.baselines.values(), *self.against.values()])
        )


class ClaimEntry(Settings):
    margin: Annotated[float, Field(ge=0, le=1)]
    cases: dict[str, Annotated[tuple[Name, ...], Field(min_length=1)]]


def read_options(overrides: dict[str, Any]) -> Options:
    written = (read_yaml(PARAMS) if PARAMS.exists() else None) or {}
    validate(Options, written, PARAMS)
    return validate(Options, written | overrides, "--config")
