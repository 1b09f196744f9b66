"""What an agent says that it can do, and how wrappers pass that on.

A wrapper is an agent that holds another in its field `agent`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fovea_jax.part import with_field


class Abilities(NamedTuple):
    """An agent's attribute `abilities`. Without one, it has its inner agent's, or else none."""

    cues: bool = False
    """It seeks only the class in `task.cue`."""
    many: bool = False
    """With `task.many`, it lists every target in `decision.reports`."""
    zooms: bool = False
    """It finds targets of any size."""
    saccades: int | None = None
    """How many it makes unless told otherwise. None means that it stops by itself."""
    needs_truth: bool = False
    """It is a control that must be handed `task.truth`."""
    predicts_fixations: bool = False
    """It samples each gaze from its map, which is meant as it stands to predict a person's."""


def abilities_of(agent: Any) -> Abilities:
    """What an agent can do."""
    if hasattr(agent, "abilities"):
        return agent.abilities
    return abilities_of(agent.agent) if hasattr(agent, "agent") else Abilities()


def innermost(agent: Any) -> Any:
    """The agent beneath all wrappers."""
    return innermost(agent.agent) if hasattr(agent, "agent") else agent


def change_innermost(agent: Any, change: Callable[[Any], Any]) -> Any:
    """The same wrappers, around `change(innermost(agent))`."""
    if hasattr(agent, "agent"):
        return with_field(agent, "agent", change_innermost(agent.agent, change))
    return change(agent)
