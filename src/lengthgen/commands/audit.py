"""`lengthgen audit`."""

import sys
from pathlib import Path

from lengthgen.audit.agreement import compare
from lengthgen.audit.checks import Findings, check_outputs
from lengthgen.audit.runs import check_runs


def audit(folder: Path, against: Path | None) -> int:
    if not all([_passes(side) for side in (folder, against) if side]):  # noqa: C419 (audit both)
        return 1
    if against:
        compare(folder, against)
    return 0


def _passes(folder: Path) -> bool:
    findings = Findings()
    if "runs" in (tables := check_outputs(folder, findings)):
        check_runs(folder, tables, findings)
    for note in dict.fromkeys(findings.notes):
        print(f"note: {note}")
    for problem in dict.fromkeys(findings.problems):
        print(problem, file=sys.stderr)
    checked = ", ".join(f"{count} {what}" for what, count in findings.checked.items())
    print(f"{folder}: {'FAILED' if findings.problems else 'passed'}; checked {checked}")
    return not findings.problems
