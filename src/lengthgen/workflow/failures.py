"""Brings each job's error to the terminal, and retries only the failures that a retry can mend."""

import logging
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from lengthgen.errors import WILL_RESUME, LengthgenError

LINES_SHOWN = 12  # of a log that holds no message of ours


def watch(workflow: Any) -> None:
    logger.addHandler(_Watcher(workflow))


class _Watcher(logging.Handler):
    """Our profile's `quiet: rules` silences these errors, sbatch's among them."""

    def __init__(self, workflow: Any) -> None:
        super().__init__(logging.ERROR)
        self.workflow = workflow

    def emit(self, record: Any) -> None:
        if str(getattr(record, "event", "")) != "job_error":
            return
        dag = self.workflow.dag
        job = next(job for job in dag.jobs if dag.jobid(job) == record.jobid)
        logs = [Path(str(path)) for path in (*job.log, *record.log[len(job.log) :])]
        lines = [
            line
            for path in logs
            if path.is_file()
            for line in path.read_text("utf-8", "replace").splitlines()
        ]
        ours = [line for line in lines if line.startswith("lengthgen: ")][:1]
        scheduler = str(record.rule_msg or "").partition("sbatch call:")[0].strip()
        rejected = "sbatch failed" in scheduler
        if rejected or (ours and WILL_RESUME not in ours[0]):
            job.attempt = job.restart_times + 1
        shown = [
            f"A job of rule {job.rule.name} failed{f'; its log is {logs[0]}' if lines else ''}."
        ]
        if not (self.workflow.local_exec or job.is_local):  # a local job has spoken for itself
            shown += [scheduler, *(() if rejected else ours or lines[-LINES_SHOWN:])]
        elif not ours:
            shown.append(scheduler)
        print("\n".join(filter(None, shown)), file=sys.stderr, flush=True)


def check_current(command: str, options: str, outputs: list[str]) -> None:
    """In a new process, which sees the config and the code as they are now."""
    arguments = [*shlex.split(command), "job", "check", ",".join(outputs), *shlex.split(options)]
    if outputs and subprocess.run(arguments).returncode:
        raise LengthgenError("the results are not up to date")
