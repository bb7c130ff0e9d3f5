import subprocess
import sys

from distributed import Client

from larp_ros.experiments.pendulum_evaluation import evaluate_pendulum
from larp_ros.experiments.runner import ExperimentRunner
from larp_ros.experiments.settings import ExperimentSettings
from larp_ros.export.storage import resolve_model_path


def start_dask_process(module, scheduler_file, *arguments):
    command = [sys.executable, "-P", "-m", f"distributed.cli.{module}", *arguments]
    network = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    return subprocess.Popen([*command, *network, f"--scheduler-file={scheduler_file}"])


def test_cluster_results_match_local_results_after_worker_failure(tmp_path):
    model = str(resolve_model_path("pendulum"))
    jobs = [
        {"model": model, "truth": {"mass": 0.6}, "seed_range": [seed, seed + 1]}
        for seed in range(6)
    ]
    scheduler_file = tmp_path / "scheduler.json"
    scheduler = start_dask_process("dask_scheduler", scheduler_file, "--port=0")
    workers = [
        start_dask_process("dask_worker", scheduler_file, "--no-nanny", "--nthreads=1")
        for _ in range(2)
    ]
    completed_count = 0

    def kill_worker_after_two_jobs(job_count):
        nonlocal completed_count
        completed_count += job_count
        if completed_count == 2:
            workers[0].kill()

    try:
        with Client(scheduler_file=str(scheduler_file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            runner = ExperimentRunner(
                "test",
                tmp_path / "output",
                ExperimentSettings(),
                create_progress=lambda *_: kill_worker_after_two_jobs,
                scheduler_address=client.scheduler.address,
            )
            results = runner.map("episodes", evaluate_pendulum, jobs)
            assert len(client.nthreads()) == 1
    finally:
        for process in [scheduler, *workers]:
            process.kill()
            process.wait()
    assert results == [evaluate_pendulum(tmp_path, **job) for job in jobs]
