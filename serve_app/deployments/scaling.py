"""Autoscaling on jobs and on CPU. Serve's own policy counts calls, and one call can carry many jobs."""

import time
from typing import Any

from ray.serve.config import AutoscalingContext

from serve_app.deployments.succession import starting_at_the_serving_size

JOBS = "jobs"
_TARGET_CPU = 0.75


class LoadMeter:
    """Mean jobs in flight, and the share of a core in use, between readings."""

    def __init__(self) -> None:
        self._jobs = 0
        self._job_seconds = 0.0
        self._changed_at = self._read_at = time.monotonic()
        self._cpu_s = time.process_time()

    def change(self, jobs: int) -> None:
        now = time.monotonic()
        self._job_seconds += self._jobs * (now - self._changed_at)
        self._jobs, self._changed_at = self._jobs + jobs, now

    def read(self) -> dict[str, float]:
        self.change(0)
        # A reading just after the last one would turn a moment's work into a high load.
        elapsed_s, cpu_s = max(self._changed_at - self._read_at, 0.25), time.process_time()
        load = {JOBS: self._job_seconds / elapsed_s, "cpu": (cpu_s - self._cpu_s) / elapsed_s}
        self._job_seconds, self._read_at, self._cpu_s = 0, self._changed_at, cpu_s
        return load


@starting_at_the_serving_size
def by_load(context: AutoscalingContext) -> tuple[float, dict[str, Any]]:
    """Enough replicas to keep each at `target_ongoing_requests` jobs and under 75% of a core.

    Serve applies the delays and bounds.
    """
    measured = context.aggregated_metrics or {}
    if not measured.get(JOBS) or context.config is None:  # No replica has reported yet.
        return context.target_num_replicas, {}
    jobs, cpu = (sum(measured.get(name, {}).values()) for name in (JOBS, "cpu"))
    # A call that waits for room under `max_ongoing_requests` holds at least one job.
    jobs += context.total_queued_requests
    return max(jobs / context.config.get_target_ongoing_requests(), cpu / _TARGET_CPU), {}
