"""The audit, on results that are whole and on those that were tampered with."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, edit

from lengthgen.analysis.claims import KINDS, Contrast
from lengthgen.cli import main
from lengthgen.store.files import read_record, sha256, write_record
from lengthgen.store.trials import weights_path
from lengthgen.study import load_study

SMOKE, PUBLISHED = Path("results/smoke"), Path("results/published/smoke")


def test_a_clean_audit_passes_and_decodes(smoke_copy, capsys):
    assert main(["audit", str(SMOKE)]) == 0
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.startswith("3a seed 43: scoring, 1 of ") and "examples scored again" in last


def forge(name):
    """Make the records agree with an edited file, as a careful cheat would."""
    for path in (SMOKE / "provenance").iterdir():
        record = read_record(path)
        for hashes in (record["read"], record["wrote"]):
            hashes.update({name: sha256(SMOKE / name)} if name in hashes else {})
        write_record(path, record)


def edit_a_row():
    edit(
        SMOKE / "tables/accuracy.csv",
        "3a,43,15,reverse_add,main,2,5,4,0,0.0",
        "3a,43,15,reverse_add,main,2,5,4,4,1.0",
    )


def drop_a_seed():
    lines = (path := SMOKE / "tables/accuracy.csv").read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if not line.startswith("3b,43")))


def swap_weights():
    own, other = (weights_path(load_study().trial(name).folder, 20) for name in ("3a", "3b"))
    shutil.copy(other, own)


def edit_outcomes():
    evaluation = read_record(path := load_study().trial("3d").accuracy_path)
    write_record(path, evaluation | {"rows": [[*row[:-1], "1" * 8] for row in evaluation["rows"]]})


def edit_counts_and_rerun():
    evaluation = read_record(path := load_study().trial("3d").accuracy_path)
    # At the last step the tables would notice, since the errors no longer add up.
    rows = [[*row[:4], row[3], row[5]] if row[0] < 20 else row for row in evaluation["rows"]]
    write_record(path, evaluation | {"rows": rows})
    assert main(["job", "tables"]) == 0


def edit_the_report():
    edit(SMOKE / "report.html", "not learned", "supported")
    (SMOKE / "provenance/report.json").unlink()


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (edit_a_row, "tables/accuracy.csv: was changed"),
        (
            lambda: (edit_a_row(), forge("tables/accuracy.csv")),
            "differs from accuracy.csv's rows of 3a",
        ),
        (drop_a_seed, "accuracy.csv: 3b seed 43, reverse_add: the rows differ"),
        (
            lambda: shutil.copy(SMOKE / "figures/fig04.png", SMOKE / "figures/fig03.png"),
            "fig03.png: is a copy of figures/fig04.png",
        ),
        (
            lambda: (edit(SMOKE / "claims.csv", "not_learned", "supported"), forge("claims.csv")),
            "claims.csv: does not follow",
        ),
        (swap_weights, "step-20.safetensors: is not the file that this run wrote"),
        (edit_outcomes, "greedy decoding gives another outcome"),
        (edit_counts_and_rerun, "and the weights give"),
        (edit_the_report, "report.html: no record says where it came from"),
    ],
)
def test_the_audit_names_the_file_and_the_cause(smoke_copy, capsys, tamper, message):
    tamper()
    assert main(["audit", str(SMOKE)]) == 1
    assert message in capsys.readouterr().err


def test_results_of_other_code_are_not_corrupt(pair_copy, capsys, monkeypatch):
    monkeypatch.setattr("lengthgen.store.keys.mathematics", lambda _: "other")
    assert main(["audit", str(SMOKE)]) == 0
    assert "made by other code" in capsys.readouterr().out


def test_a_rule_that_changes_without_its_version_fails_the_audit(study_folder, capsys, monkeypatch):
    def reversed_sign(evidence, joint, alone):
        return Contrast(evidence.final(alone), evidence.final(joint))

    monkeypatch.setitem(KINDS, "transfer", replace(KINDS["transfer"], rule=reversed_sign))
    assert main(["audit", str(ROOT / "results/published/paper")]) == 1
    assert "claims.csv: does not follow from the tables" in capsys.readouterr().err
