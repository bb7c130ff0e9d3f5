import json

import numpy as np

from bench.harness import run_larp
from larp_ros.experiments.disentanglement import compute_information_gaps


def test_information_gap_distinguishes_polar_from_cartesian_coordinates():
    angles, lengths = np.random.default_rng(0).uniform([-3, 0.5], [3, 1], (4000, 2)).T
    factors = {"angle": angles, "length": lengths}
    polar = np.c_[angles, lengths]
    cartesian = np.c_[lengths * np.sin(angles), lengths * np.cos(angles)]
    assert min(compute_information_gaps(polar, factors).values()) > 0.9
    assert max(compute_information_gaps(cartesian, factors).values()) < 0.1


def test_inspect_writes_report_and_rejects_used_directory(tmp_path):
    assert run_larp("inspect", "pendulum-cue", "--out", tmp_path).returncode == 0
    tables = json.loads((tmp_path / "results.json").read_text())["tables"]
    assert [row["Carries"] for row in tables["Units"] if row["Active"]] == ["mass", "", ""]
    assert tables["Latents against the truth"][1]["Gap"] > 0.6
    assert (tmp_path / "report.html").read_text().count("<img") == 4
    assert "already exists" in run_larp("inspect", "pendulum", "--out", tmp_path).stderr
