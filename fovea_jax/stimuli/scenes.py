"""Real scenes as displays."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from fovea_jax.data.scenes import LabelledPictures
from fovea_jax.geometry import squared_distance
from fovea_jax.stimuli.base import NO_LABEL, Display

NEAR_A_TARGET = 0.7  # The share of crops, so that small targets in large scenes are seen enough.


class SceneCrops(struct.PyTreeNode):
    """A source of random crops of scenes. A scene that fits is shown whole."""

    data: LabelledPictures
    width: int = struct.field(pytree_node=False)
    height: int = struct.field(pytree_node=False)
    targets: int = struct.field(pytree_node=False)
    """The truth lists this many, the nearest to the crop's middle."""

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        keys, data = jax.random.split(key, 4), jax.tree.map(jnp.asarray, self.data)
        count = len(data.labels)
        item = jax.random.randint(keys[0], (), 0, count) if item is None else item % count
        whole, positions, labels = data.photos.sizes[item], data.positions[item], data.labels[item]
        size = jnp.minimum(whole, jnp.array([self.width, self.height]))
        share = jax.random.uniform(keys[1], (2,))
        target = positions[jax.random.categorical(keys[2], jnp.where(labels < 0, -1e9, 0))]
        near = jax.random.bernoulli(keys[3], NEAR_A_TARGET) & (labels >= 0).any()
        corner = jnp.where(near, target - share * (size - 1), share * (whole - size + 1))
        corner = jnp.clip(corner.astype(int), 0, whole - size)
        positions = positions - corner
        labels = jnp.where(((positions >= -1) & (positions <= size)).all(1), labels, NO_LABEL)
        distance = jnp.where(labels < 0, jnp.inf, squared_distance(positions, size / 2))
        kept = jnp.argsort(distance)[: self.targets]
        image = data.photos.crop(item, corner, width=self.width, height=self.height)
        return Display(image, size, positions[kept], labels[kept])


def whole_scenes(data: LabelledPictures) -> SceneCrops:
    """Every scene uncropped, with all its targets."""
    width, height = map(int, data.photos.sizes.max(0))
    return SceneCrops(data, width, height, data.labels.shape[1])
