"""Benchmarks on four simulated lab rigs, whose source is outside this repository."""

import os

# As run_rig.py does. MuJoCo reads it on import, which may come first.
os.environ.setdefault("MUJOCO_GL", "egl")
