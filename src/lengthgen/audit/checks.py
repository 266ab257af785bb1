"""The checks that need no model: hashes, schemas, and everything that can be computed again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis import measures
from lengthgen.analysis.claims import RULES_VERSION, Claim
from lengthgen.analysis.schemas import Tables, as_csv, read_table
from lengthgen.analysis.tables import parts_in, read_tables
from lengthgen.analysis.verdicts import judge
from lengthgen.errors import LengthgenError
from lengthgen.figures import KINDS
from lengthgen.files import read_record, sha256
from lengthgen.spec.config import FigureSpec
from lengthgen.spec.steps import RUN_PARTS, figure_paths, table_path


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


def check_outputs(folder: Path, findings: Findings) -> dict[str, Tables]:
    """Returns the tables of each part that could be read."""
    records = {path.stem: read_record(path) for path in sorted(folder.glob("provenance/*.json"))}
    if not records:
        raise LengthgenError(f"{folder} holds no results: it has no provenance/*.json")
    _check_hashes(folder, records, findings)

    parts = {}
    for part in parts_in(folder):
        with findings.collecting():
            parts[part] = read_tables(folder, part)
            findings.count("tables", len(parts[part]))

    def by_todays_rules(step: str) -> bool:
        if step in records and records[step].get("rules", 1) != RULES_VERSION:
            findings.notes.append(
                f"{folder}: made by version {records[step].get('rules', 1)} of the rules, so its "
                f"claims and figures are checked by hash alone; `lengthgen redraw` applies today's"
            )
        return records.get(step, {}).get("rules") == RULES_VERSION

    def compare(path: Path, table: pd.DataFrame) -> None:
        findings.count("recomputed files")
        if (folder / path).exists() and as_csv(table).encode() != (folder / path).read_bytes():
            findings.problems.append(f"{folder / path}: does not follow from the tables")

    for part, tables in parts.items():
        if "scores" in tables:
            scores = measures.scores(tables["accuracy"], tables["runs"])
            compare(table_path(part, "scores"), tables["scores"][measures.CHECKPOINT].merge(scores))
        if by_todays_rules(f"figures_{part}"):
            for name, written in records[f"figures_{part}"]["figures"].items():
                spec = FigureSpec(**written)
                compare(figure_paths(name)[-1], KINDS[spec.kind].select(tables, spec))
    read = records.get("claims", {}).get("read", ())
    judged = [part for part in RUN_PARTS if table_path(part, "runs").as_posix() in read]
    if judged and set(judged) <= set(parts):
        with findings.collecting():
            read_table(folder / "claims.csv")
        if by_todays_rules("claims"):
            for name, table in judge(read_tables(folder, *judged), recorded_claims(folder)).items():
                compare(Path(f"{name}.csv"), table)
    return parts


def recorded_claims(folder: Path) -> list[Claim]:
    record = read_record(folder / "provenance/claims.json")
    if "rules" in record:
        return [Claim(**claim) for claim in record["claims"]]
    return [  # version 1 recorded config/claims.yaml
        Claim(kind=kind, case=case, experiments=names, margin=entry["margin"])
        for kind, entry in record["claims"].items()
        for case, names in entry["cases"].items()
    ]


def _check_hashes(folder: Path, records: dict[str, dict[str, Any]], findings: Findings) -> None:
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
    for step, record in records.items():
        findings.problems += [
            f"{folder / name}: is not the version that {step} was made from"
            for name, digest in record["read"].items()
            if written.get(name) != digest
        ]
    for path in sorted(
        [*folder.glob("figures/*.*"), *folder.glob("tables/**/*.csv"), *folder.glob("claims.csv")]
    ):
        if path.relative_to(folder).as_posix() not in written and not path.name.startswith("."):
            findings.problems.append(f"{path}: no record says where it came from")
