"""The Slurm profile on a real one-node cluster, which lives in a network namespace of its own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import ADD, ENVIRONMENT, edit, run, shrink, wait_for

from lengthgen.store.trials import UNFINISHED
from lengthgen.study import load_study

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=43200
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:1
PartitionName=cpu Nodes=localhost Default=YES
PartitionName=cards Nodes=localhost
"""
# The executor's job step drops SLURM_CONF, so these put it back.
WRAPPER = '#!/bin/sh\nSLURM_CONF={config} exec {program} "$@"\n'
# This cluster has no accounting database, and its jobs take seconds.
ON_SLURM = (
    *("snakemake", "--profile", "profiles/slurm", "figures", "--slurm-status-command=squeue"),
    *("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=1"),
)
needs_slurm = pytest.mark.skipif(
    not (shutil.which("slurmctld") and os.geteuid() == 0), reason="needs Slurm's daemons, and root"
)


@pytest.fixture
def cluster():
    """The start of a command that runs on the cluster's login node."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*command):
            process = subprocess.Popen(list(map(str, command)))
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        (config := folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "srun").write_text(WRAPPER.format(config=config, program=shutil.which("srun")))
        (folder / "srun").chmod(0o755)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)

        ready = f"ip link set lo up && ip addr add 127.0.0.2/8 dev lo && touch {folder}/up"
        holder = start("unshare", "--net", "sh", "-c", f"{ready} && exec sleep 900")
        wait_for((folder / "up").exists, 10)
        variables = (f"SLURM_CONF={config}", f"PATH={folder}:{ENVIRONMENT['PATH']}")
        inside = ("nsenter", f"--net=/proc/{holder.pid}/ns/net", "env", *variables)
        files = (f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed"))
        start(*inside, "munged", "-F", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, 10)
        start(*inside, "slurmctld", "-D")
        start(*inside, "slurmd", "-D", "-N", "localhost")
        wait_for(lambda: "idle" in run(*inside, "sinfo", check=False).stdout, 60)
        stack.callback(run, *inside, "scancel", "--user=root")
        yield inside


def submitted(cluster, fields):
    return run(
        *cluster, "squeue", "--noheader", "--states=all", f"--format={fields}"
    ).stdout.split()


@pytest.mark.slow
@needs_slurm
def test_a_cancelled_job_is_retried_and_resumes(study_folder, cluster):
    shrink(study_folder, ADD)
    edit("config/scales.yaml", "steps: 20\n", "steps: 1600\n")
    trial = load_study().trial("add")
    with subprocess.Popen([*cluster, *ON_SLURM], env=ENVIRONMENT) as snakemake:
        try:
            wait_for((UNFINISHED / trial.key / "run/weights/step-400.safetensors").exists)
            run(*cluster, "scancel", "--user=root")
            assert snakemake.wait(300) == 0
        finally:
            snakemake.kill()
    assert "resuming after step" in Path(f"logs/train/{trial.key}.log").read_text()
    assert Path("results/smoke/figures/add.png").exists()
    assert sorted(submitted(cluster, "%T")) == ["CANCELLED", "COMPLETED"]  # small jobs stayed local


@pytest.mark.slow
@needs_slurm
def test_a_rejection_reaches_the_terminal_once(study_folder, cluster):
    shrink(study_folder, ADD)
    options = ("--config", "device=cuda", "slurm_gpu_partition=nowhere")
    result = run(*cluster, *ON_SLURM, *options, check=False)
    assert result.returncode == 1 and result.stdout.count("invalid partition specified") == 1


@pytest.mark.slow
@needs_slurm
def test_a_job_that_asked_for_a_gpu_and_finds_none_fails_once(study_folder, cluster):
    """The cluster's GPU is made up. It takes --gres, and the profile sets memory by CPU."""
    shrink(study_folder, ADD)
    with Path("profiles/slurm/config.yaml").open("a") as profile:
        profile.write("default-resources: {slurm_partition: cpu, mem_mb_per_cpu: 100}\n")
    options = ("--config", "device=cuda", "slurm_gpu_partition=cards", "slurm_gres=gpu:1")
    result = run(*cluster, *ON_SLURM, *options, check=False)
    assert result.returncode == 1 and "needs a GPU, and PyTorch finds none" in result.stdout
    (job,) = submitted(cluster, "%P,%b,%m")
    partition, gres, memory = job.split(",")
    assert partition == "cards" and gres.endswith("gpu:1") and int(memory[:-1]) > 4000


@pytest.mark.slow
@needs_slurm
def test_an_edit_while_a_job_is_queued_is_named(study_folder, cluster):
    shrink(study_folder, ADD)
    run(*cluster, "scontrol", "update", "PartitionName=cpu", "State=DOWN")
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*cluster, *ON_SLURM], text=True, **options) as snakemake:
        wait_for(lambda: submitted(cluster, "%T"))
        edit("config/scales.yaml", "steps: 20\n", "steps: 21\n")
        run(*cluster, "scontrol", "update", "PartitionName=cpu", "State=UP")
        output, _ = snakemake.communicate(timeout=300)
    assert snakemake.returncode == 1 and "changed after the workflow started" in output
    assert len(submitted(cluster, "%T")) == 1
