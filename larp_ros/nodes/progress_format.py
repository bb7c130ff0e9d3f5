"""The fields of `larp run`'s status line that depend on the action space."""

from larp_ros.msg import Score, State
from larp_ros.nodes.graph import Graph


class ContinuousProgressFormatter:
    def __init__(self, graph: Graph) -> None:
        self._metadata = graph.metadata
        self._rate = graph.rig.rate

    def format_goal(self, state: State) -> list[str]:
        if not self._metadata.uses_goal:
            return []
        return [f"distance {state.distance:.2f}" + ", arrived" * state.arrived]

    def add_score(self, fields: list[str], score: Score) -> list[str]:
        """`fields` between the episode's duration and its return."""
        if not score.steps:
            return fields
        fields = [f"{score.steps / self._rate:5.1f} s", *fields, f"return {score.total:.1f}"]
        if score.success:
            fields.append("at the goal")
        return fields


class DiscreteProgressFormatter:
    def format_goal(self, state: State) -> list[str]:
        return ["arrived" if state.arrived else "searching"]

    def add_score(self, fields: list[str], score: Score) -> list[str]:
        """`fields` after the episode's move count."""
        if not score.least_moves:
            return fields
        return [f"{score.moves} moves, of at least {score.least_moves}", *fields]
