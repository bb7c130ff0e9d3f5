"""The summary that `larp run` prints when it exits."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from larp_ros.config.rig import Rig


def format_summary(rig: Rig, scores: Sequence[Any], latencies: Sequence[float]) -> Iterator[str]:
    """Yield the lines for the episodes' `Score` messages, and image-to-command seconds."""
    if rig.command.is_discrete:
        yield from _format_discrete_scores(scores)
    else:
        yield from _format_continuous_scores(rig, scores)
    if latencies:
        yield f"Image to command: median {1000 * statistics.median(latencies):.1f} ms"


def _format_discrete_scores(scores: Sequence[Any]) -> Iterator[str]:
    for score in scores:
        outcome = "arrived" if score.success else "did not arrive in time"
        yield (
            f"Seed {score.seed}: {score.moves} moves, of at least {score.least_moves}, "
            f"and {outcome}"
        )
    if len(scores) > 1:
        yield f"Arrived in {sum(score.success for score in scores)} of {len(scores)} episodes"


def _format_continuous_scores(rig: Rig, scores: Sequence[Any]) -> Iterator[str]:
    # A user's Gymnasium environment may never report success, which is then not a failure.
    is_success_defined = any(score.success for score in scores) or bool(
        rig.simulator and (rig.simulator.mjcf or not rig.simulator.is_custom)
    )
    for score in scores:
        line = f"Seed {score.seed}: return {score.total:.1f} in {score.steps / rig.rate:.1f} s"
        if score.success:
            line += ", ended at the goal"
        elif is_success_defined:
            line += ", did not end at the goal"
        yield line
    if len(scores) > 1:
        yield f"Mean return {statistics.mean(score.total for score in scores):.1f}"
