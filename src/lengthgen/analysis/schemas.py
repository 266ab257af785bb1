"""What each table must satisfy. Tables are checked when they are written and when they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaError, SchemaErrors

from lengthgen.errors import LengthgenError
from lengthgen.store.files import atomically

Tables = dict[str, pd.DataFrame]
TRIAL = ["experiment", "seed"]
CHECKPOINT = [*TRIAL, "step"]
VERDICTS = ("supported", "suggestive", "inconclusive", "not_supported", "not_learned", "not_run")
DECIMALS = 6
ALL_TASKS = "all tasks"  # in the loss table
SWEPT = "sweep."  # starts the name of a swept setting's column
ERROR_COLUMNS = [
    *("token_accuracy", "test_loss", "first_error"),
    *("early_stop", "late_stop", "wrong_symbol", "floor"),
]
SCORED_ERRORS = [*ERROR_COLUMNS[:3], "floor"]
# A file lacks these where no run has a value. In memory they are always there.
OPTIONAL = {"accuracy": ["train_from", *ERROR_COLUMNS], "scores": SCORED_ERRORS}


def _schema(key: list[str], checks: dict[str, Callable] | None = None, /, **columns: Any) -> Any:
    named = [pa.Check(check, error=meaning) for meaning, check in (checks or {}).items()]
    columns = {
        name: column if isinstance(column, pa.Column) else pa.Column(column)
        for name, column in columns.items()
    }
    return pa.DataFrameSchema(columns, named, unique=key, strict=True, coerce=True)


def _between(low: float, high: float = np.inf, kind: type = float, empty: bool = False) -> Any:
    return pa.Column(kind, pa.Check.in_range(low, high), nullable=empty)


def _no_length_missing(table: pd.DataFrame) -> bool:
    lengths = table.groupby([*CHECKPOINT, "task"])["length"].agg(["min", "max", "size"])
    return bool((lengths["max"] - lengths["min"] + 1 == lengths["size"]).all())


def _no_seed_missing(table: pd.DataFrame) -> bool:
    seeds = table.groupby("experiment")["seed"].transform("nunique")
    cells = table.groupby(["experiment", "step", "task", "length"])["seed"].transform("size")
    return bool((seeds == cells).all())


def _one_main_task(table: pd.DataFrame) -> bool:
    mains = table["task"].where(table["role"] == "main").groupby(table["experiment"]).nunique()
    return bool((mains == 1).all())


_count, _index = _between(1, kind=int), _between(0, kind=int)
_share, _optional_share = _between(0, 1), _between(0, 1, empty=True)
_optional_number = pa.Column(float, nullable=True)
_errors = dict.fromkeys(ERROR_COLUMNS, _optional_share)
_errors |= dict.fromkeys(("test_loss", "first_error"), _between(0, empty=True))
_role = pa.Column(str, pa.Check.isin(["main", "aux"]))
_trial = {"experiment": str, "seed": _index}
_checkpoint = {**_trial, "step": _index}
_head = {"task": str, "layer": _index, "head": _index}

SCHEMAS = {
    "runs": _schema(
        TRIAL,
        **_trial,
        **dict.fromkeys(["tasks", "alone", "label", "model", "positions"], str),
        **dict.fromkeys(["parameters", "steps", "checkpoints", "horizon", "test_to"], _count),
        **dict.fromkeys(["run", "run_sha256", "settings", "evaluation"], str),
        **dict.fromkeys(["commit", "device", "precision"], str),
        seconds=_between(0),
    ),
    "accuracy": _schema(
        [*CHECKPOINT, "task", "length"],
        {
            "correct <= n": lambda t: t["correct"] <= t["n"],
            "accuracy = correct / n": lambda t: (
                (t["accuracy"] - t["correct"] / t["n"]).abs() < 1e-6
            ),
            "an answer is right, or wrong in one way": lambda t: (
                ~(
                    (t["accuracy"] + t["early_stop"] + t["late_stop"] + t["wrong_symbol"] - 1).abs()
                    > 1e-5
                )
            ),
            "no length is missing": _no_length_missing,
            "every seed has every step, task and length": _no_seed_missing,
            "an experiment has one main task": _one_main_task,
        },
        **_checkpoint,
        task=str,
        role=_role,
        train_length=_count,
        length=_count,
        n=_count,
        correct=_index,
        accuracy=_share,
        train_from=_between(1, empty=True),
        **_errors,
    ),
    "scores": _schema(
        CHECKPOINT,
        **_checkpoint,
        trained=_share,
        transfer=_optional_share,
        beyond=_optional_share,
        gap=_optional_share,
        weakest=_share,
        learned=bool,
        **{name: _errors[name] for name in SCORED_ERRORS},
    ),
    "loss": _schema([*CHECKPOINT, "task"], **_checkpoint, task=str, loss=_between(0)),
    "mistakes": _schema(
        [*TRIAL, "length"], **_trial, length=_count, prompt=str, answer=str, decoded=str
    ),
    "ablation": _schema([*CHECKPOINT, *_head], **_checkpoint, **_head, drop=_between(-1, 1)),
    "attention": _schema([*CHECKPOINT, *_head], **_checkpoint, **_head, difference=_between(0)),
    "patterns": _schema(
        [*TRIAL, *_head, "query", "key"],
        {"attention is causal": lambda t: t["key"] <= t["query"]},
        **_trial,
        **_head,
        query=_index,
        key=_index,
        symbol=str,
        weight=_share,
    ),
    "paper_gaps": _schema(
        ["main_length", "aux_length"], main_length=_count, aux_length=_count, gap=_share
    ),
    "models": _schema(["recipe", "setting"], recipe=str, setting=str, value=str),
    "hyperparameters": _schema(["recipe", "setting"], recipe=str, setting=str, value=str),
    "examples": _schema(
        ["experiment", "task"],
        experiment=str,
        task=str,
        role=_role,
        train_length=_count,
        prompt=str,
        answer=str,
    ),
    "mazes": _schema(
        ["nodes", "node"],
        nodes=_count,
        grid=_count,
        node=str,
        row=_index,
        column=_index,
        neighbours=str,
        prompt=str,
        shortest_path=str,
        dfs_trace=str,
    ),
    "claims": _schema(
        ["claim"],
        {
            "low <= effect <= high": lambda t: (
                ~((t["low"] > t["effect"]) | (t["effect"] > t["high"]))
            )
        },
        claim=str,
        effect=_optional_number,
        low=_optional_number,
        high=_optional_number,
        p=_optional_share,
        seeds=_index,
        margin=_between(0),
        verdict=pa.Column(str, pa.Check.isin(VERDICTS)),
        # Verdicts by the first version of the rules lack the rest.
        reached=pa.Column(int, pa.Check.ge(0), required=False),
        best=pa.Column(float, nullable=True, required=False),
        **dict.fromkeys(["subject", "caveat", "figure"], pa.Column(str, required=False)),
    ),
    "effects": _schema(["claim", "seed"], claim=str, seed=_index, effect=_optional_number),
}


def validated(name: str, table: pd.DataFrame, source: object = "") -> pd.DataFrame:
    absent = {column: np.nan for column in OPTIONAL.get(name, ()) if column not in table}
    table = table.assign(**absent)
    known = [column for column in SCHEMAS[name].columns if column in table]
    try:
        return SCHEMAS[name].validate(table[list(dict.fromkeys([*known, *table]))])
    except (SchemaError, SchemaErrors) as raised:
        error = raised.schema_errors[0] if isinstance(raised, SchemaErrors) else raised
        failed = getattr(error.check, "error", None) or error.check
        column = f" in {error.column_name}" if error.column_name else ""
        cases = error.failure_cases
        if isinstance(error.schema, pa.Column) and isinstance(cases, pd.DataFrame) and len(cases):
            column += f", at the value `{cases['failure_case'].iloc[0]}`"
        raise LengthgenError(f"{source or name}: fails the check `{failed}`{column}") from None


def from_rows(name: str, rows: list) -> pd.DataFrame:
    return validated(name, pd.DataFrame(rows, columns=list(SCHEMAS[name].columns)).round(DECIMALS))


def check_complete(tables: Tables, source: object) -> None:
    """The accuracy table must hold every run, task, checkpoint and length that `runs` lists."""
    found = tables["accuracy"].groupby([*TRIAL, "task"])
    found_sizes = found.agg(steps=("step", "nunique"), longest=("length", "max"))
    expected: dict[Any, Any] = {
        (run.experiment, run.seed, task): (run.checkpoints, run.test_to)
        for run in tables["runs"].itertuples()
        for task in str(run.tasks).split()
    }
    actual = dict(zip(found_sizes.index, found_sizes.itertuples(index=False), strict=True))
    if differing := [key for key in expected | actual if expected.get(key) != actual.get(key)]:
        experiment, seed, task = differing[0]
        raise LengthgenError(
            f"{source}: {experiment} seed {seed}, {task}: the rows differ from what runs.csv lists"
        )


def as_csv(table: pd.DataFrame) -> str:
    return table.round(DECIMALS).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomically(path) as draft:
        draft.write_bytes(as_csv(table).encode())


def write_table(path: Path, table: pd.DataFrame, swept: pd.DataFrame | None = None) -> None:
    """`swept` has a row for each experiment, and a column for each setting."""
    table = validated(path.stem, table, path)
    table = table.drop(columns=[c for c in OPTIONAL.get(path.stem, ()) if table[c].isna().all()])
    if swept is not None and path.stem in ("runs", "accuracy", "scores", "loss"):
        table = table.join(swept.add_prefix(SWEPT), on="experiment")
    write_csv(path, table)


def read_table(path: Path) -> pd.DataFrame:
    """Text stays text: `007`, `NA` and `6` are an answer, an answer and an experiment."""
    columns = SCHEMAS[path.stem].columns
    text = [name for name, column in columns.items() if str(column.dtype).startswith("str")]
    blanks = {name: [""] for name in columns if name not in text}
    try:
        table = pd.read_csv(
            path,
            usecols=lambda name: not name.startswith(SWEPT),
            dtype=dict.fromkeys(text, str),
            keep_default_na=False,
            na_values=blanks,
        )
    except (OSError, ValueError) as error:
        raise LengthgenError(f"{path}: can't be read: {str(error).strip()}") from None
    return validated(path.stem, table, path)
