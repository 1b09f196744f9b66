"""What Where is asked to minimise. With predictions p and targets t in the cells i of a few tiles:

    regression = mean over i of |p_i - t_i|²
    ranking    = mean over cues c of KL(softmax_i(t_i . c / T) || softmax_i(p_i . c / T))

A cue c is the direction of one cell's target. So the ranking asks that a search for whatever lies
in that cell would go to the same places by Where as by What.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fovea_jax.models.photo.lessons import Lessons
from fovea_jax.models.photo.where import TokenHead

TILES, CUES = 4, 128  # In one example.
TEMPERATURE = 0.05
RANKING_WEIGHT = 0.3


def distillation_loss(
    key: PRNGKeyArray, head: TokenHead, lessons: Lessons, progress: Array
) -> dict[str, Array]:
    """The loss on a few random tiles."""
    tile_key, cue_key = jax.random.split(key)
    chosen = jax.random.randint(tile_key, (TILES,), 0, len(lessons.targets))
    stages, targets = jax.tree.map(lambda part: part[chosen].astype(jnp.float32), lessons)
    predicted, targets = (x.reshape(-1, x.shape[-1]) for x in (jax.vmap(head)(stages), targets))
    regression = ((predicted - targets) ** 2).sum(1).mean()

    cues = targets[jax.random.randint(cue_key, (CUES,), 0, len(targets))]
    cues = cues / (jnp.linalg.norm(cues, axis=1, keepdims=True) + 1e-6) / TEMPERATURE
    wanted, given = (jax.nn.log_softmax(cues @ cells.T) for cells in (targets, predicted))
    ranking = (jnp.exp(wanted) * (wanted - given)).sum(1).mean()
    loss = regression + RANKING_WEIGHT * ranking
    return {"loss": loss, "regression": regression, "ranking": ranking}
