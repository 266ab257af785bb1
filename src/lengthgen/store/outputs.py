"""Outputs are the results with fixed names: tables, figures, verdicts and the report.

Each leaves a record with its key and the hashes of what it read and wrote. It is current while that
record holds. File times play no part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lengthgen.store.files import Damaged, read_record, sha256, write_record
from lengthgen.store.ledger import check_loaded_code, key
from lengthgen.store.provenance import provenance

RESULT_TABLES = (
    *("runs", "accuracy", "scores", "loss", "mistakes"),
    *("ablation", "attention", "patterns", "paper_gaps"),
)
SETUP_TABLES = ("models", "examples", "hyperparameters", "mazes")
VERDICT_FILES = (
    *("claims.csv", "effects.csv", "verdicts.png", "verdicts.txt"),
    *("curves.csv", "dvc_curves.csv", "metrics.json"),
)


def table_path(name: str) -> Path:
    """Within a scale's folder."""
    return Path("tables", "setup" if name in SETUP_TABLES else "", f"{name}.csv")


def stored_tables(folder: Path) -> list[str]:
    """Published results hold their runs' records, so a table of losses would only repeat them."""
    return [name for name in RESULT_TABLES if name != "loss" or not (folder / "runs").is_dir()]


def figure_paths(name: str) -> list[Path]:
    return [Path("figures", f"{name}.{suffix}") for suffix in ("pdf", "png", "csv")]


def published_record(folder: Path, digest: str) -> Path:
    """A run's record among published results, by its hash: two machines may train one run."""
    return folder / "runs" / f"{digest[:16]}.json"


@dataclass(frozen=True, eq=False)
class Output:
    folder: Path  # the scale's
    name: str
    settings: Any  # and code: all that it depends on besides files
    writes: Sequence[Path]  # within the folder
    reads: Sequence[Path] = ()  # within the folder
    sources: Sequence[Path] = ()  # what it reads elsewhere, such as evaluations

    @property
    def record_path(self) -> Path:
        return self.folder / "provenance" / f"{self.name}.json"

    @property
    def paths(self) -> list[Path]:
        return [self.folder / path for path in self.writes]

    def key(self) -> str:
        return key(self.settings, self._hashes(self.reads), list(map(sha256, self.sources)))

    def is_current(self) -> bool:
        try:
            record = read_record(self.record_path)
            return record["key"] == self.key() and record["wrote"] == self._hashes(self.writes)
        except (Damaged, FileNotFoundError):
            return False

    def record(self, key: str, *libraries: str, **notes: Any) -> None:
        """`key` is from before its inputs were read, so that a later change to them shows."""
        check_loaded_code()
        record = {"format": 2, "key": key, "made_by": provenance(*libraries)}
        record |= {"read": self._hashes(self.reads), "wrote": self._hashes(self.writes)}
        write_record(self.record_path, record | notes)

    def _hashes(self, paths: Sequence[Path]) -> dict[str, str]:
        return {path.as_posix(): sha256(self.folder / path) for path in paths}


def remove_others(folder: Path, outputs: Sequence[Output]) -> None:
    """Delete the outputs that a folder no longer has, which would look current."""
    names, written = {o.name for o in outputs}, {path for o in outputs for path in o.writes}
    for record in folder.glob("provenance/[!.]*.json"):
        if record.stem in names:
            continue
        try:
            listed = set(map(Path, read_record(record)["wrote"]))
        except Damaged:
            listed = set(figure_paths(record.stem.removeprefix("figure-")))
        for path in (folder / path for path in listed - written):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
        record.unlink(missing_ok=True)
    for old in ("headline", "pretrained"):  # format 1's
        if (empty := folder / "tables" / old).is_dir() and not any(empty.iterdir()):
            empty.rmdir()
