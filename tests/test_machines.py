"""Machines unlike ours: small and shared GPUs, little memory, no `flock`, nowhere to write."""

import errno
import fcntl
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest
import torch
from helpers import ADD, FIGURES, own_code, run, shrink

from lengthgen.cli import main
from lengthgen.config.cost import cost_of
from lengthgen.errors import LengthgenError
from lengthgen.store import locks
from lengthgen.study import load_study
from lengthgen.training import devices

DIES_WITH_A_LEASE = """
import os
from filelock import SoftFileLease
SoftFileLease("run.lease", lease_duration=1).acquire()
os._exit(0)
"""


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """Made-up GPUs: the list holds each one's free bytes."""
    free = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(devices, "free_bytes", lambda index: free[index])
    monkeypatch.setattr(devices, "gpu_obstacle", lambda: "")
    monkeypatch.setattr(devices, "_activation_bytes", {})
    for name, answer in {
        "is_available": lambda: True,
        "device_count": lambda: len(free),
        "get_device_properties": lambda i: SimpleNamespace(total_memory=free[i], uuid=f"card{i}"),
        "set_device": lambda _: None,
    }.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    return free


def test_jobs_spread_over_gpus_and_wait_when_all_are_full(cards):
    cards += [80e9, 24e9]
    placed, claim = Event(), lambda: devices.claim_memory(["large", "small"], 2e9, 20e9)

    def one_more():
        with claim():
            placed.set()

    with ExitStack() as jobs:
        assert [jobs.enter_context(claim())[0] for _ in range(5)] == [0, 0, 0, 1, 0]
        Thread(target=one_more).start()
        assert not placed.wait(0.7)
    assert placed.wait(10)


@pytest.mark.parametrize("size", [8e9, 16e9])
def test_a_small_card_gets_a_smaller_token_budget(study_folder, cards, size):
    cards.append(size)
    with devices.claim_device("cuda", cost_of(load_study({"scale": "paper"}).experiments["3a"])):
        assert 0.2 * size < devices._activation_bytes[0] < size / devices.HEADROOM


def test_a_16_gb_card_holds_several_workstation_jobs(study_folder, cards):
    cards.append(16e9)
    cost = cost_of(load_study({"scale": "workstation"}).experiments["4b"])
    with devices.claim_device("cuda", cost) as one, devices.claim_device("cuda", cost) as other:
        assert one == other == torch.device("cuda", 0)


def test_a_gpu_that_does_not_work_fails_cuda_and_not_auto(study_folder, cards, monkeypatch, capsys):
    cards.append(16e9)
    monkeypatch.setattr(devices, "gpu_obstacle", lambda: "PyTorch can't use it")
    cost = cost_of(load_study().experiments["4a"])
    with devices.claim_device("auto", cost) as device:
        assert device.type == "cpu"
    assert main(["train", "4a", "--device", "cuda"]) == 1
    assert "needs a GPU, and PyTorch can't use it" in capsys.readouterr().err


def test_jobs_ask_for_their_share_of_this_machines_memory(study_folder):
    options = ("--config", "scale=laptop", "only=15a", "--quiet", "host", "--dry-run")
    output = run("snakemake", "--cores", "8", "results/laptop/figures/fig15.png", *options).stdout
    asked = {int(part.split(",")[0].split()[0]) for part in output.split("local_mb=")[1:]}
    assert asked and all(6000 < megabytes < 9000 for megabytes in asked)


def test_without_flock_a_dead_holders_lock_ends(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no flock")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    run(sys.executable, "-c", DIES_WITH_A_LEASE)
    with (
        locks.locked(Path("run.lock"), "the run"),
        pytest.raises(LengthgenError, match=f"the run is held by process {os.getpid()}"),
        locks.locked(Path("run.lock"), "the run", wait=False),
    ):
        pass


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() or not shutil.which("unshare"), reason="mounts, as root")
def test_a_user_who_can_write_only_to_the_study(study_folder, tmp_path_factory):
    shrink(study_folder, ADD.replace("arithmetic", "mazes").replace("reverse_add", "dfs_trace"))
    code = own_code(install := tmp_path_factory.mktemp("install"))
    for compiled in install.rglob("__pycache__"):
        shutil.rmtree(compiled)
    (install / "home").mkdir()
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    variables = code | {"HOME": str(install / "home"), "XDG_CACHE_HOME": ""}
    result = run("unshare", "--mount", "sh", "-c", script, install, *FIGURES, **variables)
    assert "defines it" not in result.stdout and Path("results/smoke/report.html").exists()
