import time

import pytest

from larp_ros.cli import progress
from larp_ros.config.base import LarpError


def test_startup_timeout_reports_last_status(monkeypatch):
    monkeypatch.setattr(progress, "STARTUP_TIMEOUT", 0.01)
    countdown = progress.Countdown(None, is_bounded=True)
    time.sleep(0.02)
    assert countdown.is_expired(is_running=False)
    with pytest.raises(LarpError, match=r"not started within 0\.01 s \(arming: no plan\)"):
        countdown.check_started("arming: no plan")
