import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from larp_ros.config.base import ASSETS
from larp_ros.data.heap import retain_freed_memory

# Makes bench/ importable. It is appended so that an installed larp_ros is the one under test.
sys.path.append(str(Path(__file__).parents[1]))
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ASSETS / "config" / "prompt_discovery.xml")
# Two test workers run at once, and torch's idle threads would spin on the other worker's core.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.setdefault("ROS_DOMAIN_ID", str(20 + os.getpid() % 70))
retain_freed_memory()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Assign each test file to an xdist group, which runs on one worker.

    The files that use the ROS graph share a domain, so they form a single group.
    """
    graph_files = {item.path for item in items if {"harness", "trained"} & set(item.fixturenames)}
    for item in items:
        path = item.path
        group = "graph" if path in graph_files else f"{path.parent.name}.{path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def model():
    """The shipped pendulum model."""
    from larp_ros.export.runtime import RuntimeModel

    return RuntimeModel("pendulum")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A directory with the mock pendulum's rig file, goal image, bag and briefly trained model."""
    import rigs

    return rigs.record_and_train(tmp_path_factory.mktemp("bras articulé"))


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """A directory of files in small NORB's format, with two synthetic cars and a human figure."""
    import toy_files

    return toy_files.write_toy_files(tmp_path_factory.mktemp("jouets à voir"))


@pytest.fixture
def operator(harness):
    """An `Operator` of the mock pendulum, whose process is running."""
    import rigs
    from bench.rig_operator import Operator

    rig_operator = Operator(harness, *rigs.PENDULUM)
    harness.start_mock_rig(*rig_operator.arguments)
    return rig_operator


@pytest.fixture
def env():
    import gymnasium

    with gymnasium.make("larp_ros.tasks:larp/Pendulum-v0") as environment:
        yield environment


@pytest.fixture
def harness(tmp_path):
    from bench.harness import RosTestHarness

    with RosTestHarness(tmp_path) as ros_harness:
        yield ros_harness
