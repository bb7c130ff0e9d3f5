"""Third-party libraries load in any order and send no telemetry. Each case is a new process."""

import os
import subprocess
import sys
from ctypes.util import find_library

import pytest

RENDER = (
    "import gymnasium\n"
    "env = gymnasium.make('larp_ros.tasks:larp/Pendulum-v0')\n"
    "assert env.reset()[0].std() > 5\n"
)
OPTIMIZE = (
    "import torch\n"
    "weight = torch.ones(1, requires_grad=True)\n"
    "weight.sum().backward()\n"
    "torch.optim.Adam([weight]).step()\n"
    "import triton\n"
)
OSMESA = pytest.param(
    "osmesa", marks=pytest.mark.skipif(not find_library("OSMesa"), reason="needs libosmesa6")
)


def run_python(code, **variables):
    """With a user's environment: none of the variables that importing larp_ros has set here."""
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    environment.pop("PYOPENGL_PLATFORM", None)
    result = subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("backend", ["egl", OSMESA])
@pytest.mark.parametrize(
    "steps",
    [["import mujoco\n", RENDER, OPTIMIZE, RENDER], [OPTIMIZE, RENDER]],
    ids=["mesa_first", "triton_first"],
)
def test_mesa_and_triton_load_in_either_order(backend, steps):
    assert run_python("".join(steps) + "print('done')", MUJOCO_GL=backend) == "done\n"


@pytest.mark.parametrize(
    "module", ["larp_ros.export.runtime", "larp_ros.agent", "larp_ros.nodes.planner"]
)
def test_onnx_runtime_creates_no_telemetry_state(module, tmp_path):
    """With telemetry on, it stores a device identifier under the cache directory."""
    code = f"import {module}\nfrom larp_ros.agent import Agent\nimport numpy\n"
    code += "Agent.load('pendulum').act(numpy.zeros((64, 64, 3), 'u1'))"
    run_python(code, HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert not list(tmp_path.iterdir())
