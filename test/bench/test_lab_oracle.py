import os

import pytest

from bench.lab.external import RIG_NAMES
from bench.lab.oracle import evaluate_oracle


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
@pytest.mark.parametrize("rig_name", RIG_NAMES)
def test_oracle_succeeds_in_every_episode(rig_name):
    assert evaluate_oracle(rig_name, episode_count=3)["success_rate"] == 1
