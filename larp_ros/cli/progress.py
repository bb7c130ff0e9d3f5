"""Progress display and time limits of long-running commands."""

import math
import time
from collections.abc import Callable

from rich.live import Live
from rich.progress import Progress, TimeElapsedColumn
from rich.text import Text

from larp_ros.config.base import LarpError

STARTUP_TIMEOUT = 30.0
"""Seconds within which a job of bounded duration must start."""
LOG_LINES_PER_BAR = 4
"""Lines that a progress bar prints when stdout is not a terminal."""
MIN_LOG_INTERVAL = 0.99
"""Seconds between logged status lines: just under 1, so that timer jitter skips none."""


class Countdown:
    """Measures `--seconds` from the job's start. A bounded job times out if it never starts."""

    def __init__(self, duration: float | None, is_bounded: bool = False) -> None:
        """`duration` is in seconds. `is_bounded` means that the job ends even without one."""
        self._duration = math.inf if duration is None else duration
        self._has_started = False
        has_timeout = is_bounded or duration is not None
        self._end_time = time.monotonic() + (STARTUP_TIMEOUT if has_timeout else math.inf)

    def is_expired(self, is_running: bool) -> bool:
        """The first call with `is_running` starts the countdown."""
        if is_running and not self._has_started:
            self._has_started = True
            self._end_time = time.monotonic() + self._duration
        return time.monotonic() > self._end_time

    def check_started(self, status: str) -> None:
        """Raise LarpError with the job's last `status` if the startup timeout has expired."""
        if not self._has_started and time.monotonic() > self._end_time:
            raise LarpError(
                f"not started within {STARTUP_TIMEOUT:g} s ({status}); `larp doctor` checks the rig"
            )


class ProgressBars(Progress):
    """Live bars on a terminal, or a few lines per bar in a log."""

    def __init__(self) -> None:
        super().__init__(*Progress.get_default_columns(), TimeElapsedColumn(), refresh_per_second=2)

    def add_bar(self, title: str, total: int) -> Callable[[int], None]:
        """Start a bar, and return the function that advances it."""
        task_id = self.add_task(title, total=total)
        completed_count = 0

        def advance_bar(count: int) -> None:
            nonlocal completed_count
            self.advance(task_id, count)
            previous_count = completed_count
            completed_count += count
            if self.console.is_terminal:
                return
            line_count = LOG_LINES_PER_BAR * completed_count // total
            if line_count > LOG_LINES_PER_BAR * previous_count // total:
                print(f"{title}: {completed_count} of {total}", flush=True)

        return advance_bar


class StatusLine(Live):
    """One line that is updated in place on a terminal, or one line per second in a log."""

    def __init__(self) -> None:
        super().__init__(auto_refresh=False)
        self._next_log_time = 0.0

    def show_text(self, text: str) -> None:
        if self.console.is_terminal:
            self.update(Text(text), refresh=True)
        elif time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + MIN_LOG_INTERVAL
            print(text, flush=True)
