"""Runs an experiment's jobs and caches each result on disk, so that the experiment can resume."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from larp_ros.data.files import check_output_unused, replace_file
from larp_ros.experiments.settings import ExperimentSettings
from larp_ros.experiments.workers import open_executor, run_single_threaded
from larp_ros.training.trainer import ProgressFactory

Job = dict[str, Any]
"""JSON-serializable keyword arguments of a job function."""
JobResult = dict[str, Any]
"""JSON-serializable return value of a job function."""


def compute_cache_key(value: object) -> str:
    """Hash a JSON-serializable value to 16 hexadecimal digits."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class ExperimentRunner:
    """Runs jobs on all local cores, or on the Dask scheduler at `scheduler_address`."""

    def __init__(
        self,
        name: str,
        output_directory: Path,
        settings: ExperimentSettings,
        create_progress: ProgressFactory,
        scheduler_address: str | None = None,
    ) -> None:
        self.settings = settings
        self.output_directory = output_directory.absolute()
        self._create_progress = create_progress
        self._scheduler_address = scheduler_address
        # Only the same experiment and settings may reuse a directory and replace its report.
        key = compute_cache_key([name, settings.model_dump(mode="json", exclude_defaults=True)])
        self._cache_directory = self.output_directory / f"work-{key}"
        if not self._cache_directory.is_dir():
            check_output_unused(output_directory)

    def map(self, title: str, function: Callable[..., Any], jobs: Sequence[Job]) -> list[Any]:
        """Call `function(models_directory, **job)` on a worker for each job that is not cached.

        Returns:
            The results in the order of `jobs`, after a round trip through JSON.
        """
        paths = [self._prepare_result_path(function, job) for job in jobs]
        pending = {path: job for path, job in zip(paths, jobs, strict=True) if not path.exists()}
        advance_progress = self._create_progress(title, len(jobs))
        advance_progress(len(jobs) - len(pending))
        models_directory = self.output_directory / "models"
        with open_executor(self._scheduler_address, self._cache_directory) as executor:
            path_by_future = {
                executor.submit(run_single_threaded, function, models_directory, job): path
                for path, job in pending.items()
            }
            for future in as_completed(path_by_future):
                replace_file(path_by_future[future], json.dumps(future.result()).encode())
                advance_progress(1)
        return [json.loads(path.read_bytes()) for path in paths]

    def run_in_process(self, function: Callable[..., Any], job: Job) -> Any:
        """Return the cached result of `function(**job)`, or compute it in this process."""
        path = self._prepare_result_path(function, job)
        if not path.exists():
            replace_file(path, json.dumps(function(**job)).encode())
        return json.loads(path.read_bytes())

    def _prepare_result_path(self, function: Callable[..., Any], job: Job) -> Path:
        self._cache_directory.mkdir(parents=True, exist_ok=True)
        return self._cache_directory / f"{compute_cache_key([function.__name__, job])}.json"
