import json
import re

import numpy as np

from bench.harness import run_larp
from larp_ros.experiments.folds import TRAINING_SPLIT, Folds
from larp_ros.experiments.model_free import evaluate_model_free
from larp_ros.experiments.settings import ExperimentSettings
from larp_ros.experiments.world_models import evaluate_world_models


def test_baselines_are_evaluated_at_each_stage(toys, tmp_path):
    folds = Folds(ExperimentSettings(data=toys, effort=0.005))
    options = folds.get_splits("car0")[TRAINING_SPLIT]
    curves = evaluate_model_free(tmp_path, "DQN", options, 0, [[50, 120], [0, 20, 40]], [0, 3])
    assert [np.shape(curve) for curve in curves] == [(2, 3), (3, 3)]
    (first_count, _), (second_count, successes) = evaluate_world_models(
        tmp_path, folds.create_config(options), 0, [1, 2], [0, 3]
    )
    assert 640 + 256 <= first_count <= second_count - 256
    assert len(successes) == 3


def test_experiment_writes_its_report_and_resumes(toys, tmp_path):
    command = ["trial", "viewpoint", "--data", toys, "--out", tmp_path]
    command += ["--seeds=1", "--effort=0.002"]
    result = run_larp(*command, "--episodes=6")
    assert result.returncode == 0, result.stderr
    tables = json.loads((tmp_path / "results.json").read_text())["tables"]
    assert tables["Success"][0]["Unseen car"]["count"] == 6
    page = (tmp_path / "report.html").read_text()
    assert [source[:10] for source in re.findall(r'src="(.*?)"', page)] == ["data:image"]
    write_times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    assert run_larp(*command, "--episodes=6").returncode == 0
    assert write_times == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    assert "already exists" in run_larp(*command, "--episodes=7").stderr
