"""What a job asks of this machine or of a cluster."""

from collections.abc import Callable
from typing import Any

from lengthgen.config.cost import cost_of
from lengthgen.store.machine import memory_bytes
from lengthgen.store.trials import Trial
from lengthgen.study import Study

SLOW = 8  # times the estimated seconds, which a time request allows for
MAX_MINUTES = 12 * 60  # a longer run stops at the limit, and its retries resume it
GPU_PROCESS_MB = 4000  # CUDA's libraries, and compiling
SPARE_MB = 800  # what a cluster's hard limit allows beyond the estimate


class Resources:
    def __init__(self, study: Study, workflow: Any, trial: Callable[[Any], Trial]) -> None:
        self.study, self.workflow, self.trial = study, workflow, trial
        # Not `mem_mb`: a total of that would also cap what a job asks of a cluster.
        self.machine_mb = round(0.85 * memory_bytes() / 1e6)
        if "local_mb" in workflow.global_resources:
            self.machine_mb = workflow.global_resources["local_mb"].value
        workflow.register_resource("local_mb", self.machine_mb)

    @property
    def is_local(self) -> bool:
        return self.workflow.local_exec and not self.workflow.remote_exec

    def of_a_run(self) -> dict[str, Any]:
        options, gpu = self.study.options, dict[str, Any]()
        if self.study.needs_gpu:
            gpu = {"gres": options.slurm_gres} if options.slurm_gres else {"gpu": 1}
            gpu |= {"slurm_partition": p} if (p := options.slurm_gpu_partition) else {}
        return gpu | {
            "runtime": self._minutes,
            "local_mb": self._local_megabytes,
            "mem_mb": self._requested_megabytes,
            # A profile's default for this would override `mem_mb`. A job has one CPU.
            "mem_mb_per_cpu": self._requested_megabytes,
        }

    def _minutes(self, wildcards: Any) -> int:
        cost = cost_of(self.trial(wildcards).experiment)
        seconds = SLOW * cost.seconds("gpu" if self.study.needs_gpu else "cpu")
        return min(MAX_MINUTES, 10 + round(seconds / 60))

    def _megabytes(self, wildcards: Any) -> int:
        cost = cost_of(self.trial(wildcards).experiment)
        return round(cost.memory_bytes / 1e6) + GPU_PROCESS_MB * self.study.needs_gpu

    def _requested_megabytes(self, wildcards: Any) -> int:
        return self._megabytes(wildcards) + SPARE_MB

    def _local_megabytes(self, wildcards: Any) -> int:
        return min(self.machine_mb, self._megabytes(wildcards)) if self.is_local else 0
