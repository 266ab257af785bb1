"""The checks that need no model: hashes, schemas, and everything that can be computed again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis import measures
from lengthgen.analysis.claims import RULES_VERSION, Claim
from lengthgen.analysis.schemas import TRIAL, Tables, as_csv, read_table
from lengthgen.analysis.tables import holds_results, read_results, read_setup
from lengthgen.analysis.verdicts import judge
from lengthgen.config.entries import FigureSpec
from lengthgen.errors import LengthgenError
from lengthgen.figures import KINDS
from lengthgen.store.files import read_record, sha256
from lengthgen.store.outputs import VERDICT_FILES, figure_paths

Records = dict[str, dict[str, Any]]
OUR_FILES = ("figures/[!.]*.*", "tables/**/[!.]*.csv", "report.html", *VERDICT_FILES)


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=dict)

    def count(self, what: str, number: int = 1) -> None:
        self.checked[what] = self.checked.get(what, 0) + number

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """An error becomes a problem, and the audit goes on."""
        try:
            yield
        except LengthgenError as error:
            self.problems.append(str(error))


def check_outputs(folder: Path, findings: Findings) -> Tables:
    """Returns the tables that could be read."""
    if not (paths := sorted(folder.glob("provenance/[!.]*.json"))):
        raise LengthgenError(f"{folder} holds no results: it has no provenance/*.json")
    records: Records = {}
    for path in paths:
        with findings.collecting():
            records[path.stem] = read_record(path)
    _check_hashes(folder, records, findings)
    tables: Tables = {}
    with findings.collecting():
        tables |= read_setup(folder) | (read_results(folder) if holds_results(folder) else {})
        findings.count("tables", len(tables))
        _recompute(folder, records, tables, findings)
    return tables


def _recompute(folder: Path, records: Records, tables: Tables, findings: Findings) -> None:
    def compare(path: Path, table: pd.DataFrame) -> None:
        findings.count("recomputed files")
        if (folder / path).exists() and as_csv(table).encode() != (folder / path).read_bytes():
            findings.problems.append(f"{folder / path}: does not follow from the tables")

    if "scores" in tables:
        scores = measures.scores(tables["accuracy"], tables["runs"])
        findings.count("recomputed files")
        if as_csv(tables["scores"][measures.CHECKPOINT].merge(scores)) != as_csv(tables["scores"]):
            findings.problems.append(f"{folder}: scores.csv does not follow from accuracy.csv")
    for name, record in records.items():
        if name != "claims" and not name.startswith("figure"):
            continue
        rules = record.get("rules", 1)
        if rules != RULES_VERSION or record["format"] == 1:
            if rules > RULES_VERSION:
                raise LengthgenError(
                    f"{folder}: {name} has version {rules} of the rules, unknown here"
                )
            findings.notes.append(
                f"{folder}: made by older rules, so its claims and figures are checked by hash "
                "alone; `lengthgen redraw` applies today's"
            )
        elif name == "claims" and "runs" in tables:
            read_table(folder / "claims.csv")
            for table, rows in judge(tables, recorded_claims(folder)).items():
                compare(Path(f"{table}.csv"), rows)
        elif name != "claims":
            spec, csv = FigureSpec(**record["figure"]), figure_paths(name.partition("-")[2])[-1]
            with findings.collecting():
                drawn_from = _rows_of(tables, record["runs"], folder / csv)
                compare(csv, KINDS[spec.kind].select(drawn_from, spec))


def _rows_of(tables: Tables, runs: list[list], figure: Path) -> Tables:
    listed = tables["runs"][[*TRIAL, "run"]].to_numpy().tolist() if "runs" in tables else []
    if any(run not in listed for run in runs):
        raise LengthgenError(f"{figure}: the tables lack its runs; make `figures`, then audit")
    trials = pd.DataFrame([run[:2] for run in runs], columns=TRIAL)
    return {
        name: trials.merge(table) if runs and "seed" in table else table
        for name, table in tables.items()
    }


def recorded_claims(folder: Path) -> list[Claim]:
    record = read_record(folder / "provenance/claims.json")
    if "rules" in record:
        return [Claim(**claim) for claim in record["claims"]]
    return [  # version 1 recorded config/claims.yaml
        Claim(kind=kind, case=case, experiments=names, margin=entry["margin"])
        for kind, entry in record["claims"].items()
        for case, names in entry["cases"].items()
    ]


def check_tables_intact(folder: Path) -> None:
    """So that no edited table gets a new record."""
    names = ("provenance/tables*.json", "provenance/setup.json")
    records = [read_record(path) for name in names for path in folder.glob(name)]
    written = {name: digest for record in records for name, digest in record["wrote"].items()}
    for path in folder.glob(OUR_FILES[1]):
        if written.get(path.relative_to(folder).as_posix()) != sha256(path):
            raise LengthgenError(f"{path} was edited, or has no record; restore it")


def _check_hashes(folder: Path, records: Records, findings: Findings) -> None:
    written = {
        name: digest for record in records.values() for name, digest in record["wrote"].items()
    }
    owners = {digest: name for name, digest in written.items()}
    for name, digest in written.items():
        findings.count("hashes")
        if not (path := folder / name).exists():
            findings.problems.append(f"{path}: is missing")
        elif (found := sha256(path)) != digest:
            cause = f"is a copy of {owners[found]}" if found in owners else "was changed"
            findings.problems.append(f"{path}: {cause}, and is not the file that was recorded")
    for output, record in records.items():
        findings.problems += [
            f"{folder / name}: is not the version that {output} was made from"
            for name, digest in record["read"].items()
            if written.get(name) != digest
        ]
    for path in sorted(path for pattern in OUR_FILES for path in folder.glob(pattern)):
        if path.relative_to(folder).as_posix() not in written:
            findings.problems.append(f"{path}: no record says where it came from")
