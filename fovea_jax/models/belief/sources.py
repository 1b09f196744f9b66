"""The displays that the belief agent trains on."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from fovea_jax.data.load import Data
from fovea_jax.data.scenes import LabelledPictures
from fovea_jax.geometry import pixel_grid
from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.stimuli.base import Display, Source
from fovea_jax.stimuli.clutter import clutter
from fovea_jax.stimuli.displays import ClutterDisplays
from fovea_jax.stimuli.scenes import SceneCrops

MOST_TARGETS_IN_A_CROP = 16


class VariedDisplays(struct.PyTreeNode):
    """Training displays that stand in for scenes of every size."""

    displays: ClutterDisplays

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Draw a contrast, and for a rectangle a size and a gain; then a display."""
        keys = jax.random.split(key, 6)
        config = self.displays.config
        # Most are fairly faint, where there is most to learn.
        share = jnp.where(
            jax.random.bernoulli(keys[0], 0.25),
            jax.random.uniform(keys[1]),
            jax.random.triangular(keys[1], 0.0, 0.2, 1.0),
        )
        contrast = config.min_contrast + share * (config.max_contrast - config.min_contrast)
        if self.displays.data.masks is not None:
            contrast = jax.random.uniform(keys[1], minval=0.85)
        displays = self.displays.replace(contrast=contrast)
        if displays.disc:
            return displays.draw(keys[2], item)
        canvas = jnp.array([config.width, config.height])
        size = jax.random.randint(keys[3], (2,), displays.data.images.shape[1], 2 * canvas)
        size = jnp.minimum(size, canvas)
        # A smaller rectangle holds fewer targets.
        absent = 1 - (1 - displays.absent) * jnp.sqrt(size.prod() / canvas.prod())
        display = displays.replace(size=size, absent=absent).draw(keys[2], item)
        return _with_gain(keys[4], display)


class VariedCrops(struct.PyTreeNode):
    """Training crops of real scenes."""

    crops: SceneCrops

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Draw a crop and a gain."""
        key, gain_key = jax.random.split(key)
        return _with_gain(gain_key, self.crops.draw(key, item))


def _with_gain(key: PRNGKeyArray, display: Display) -> Display:
    # Large clutter has greater extremes, so stretching leaves the rest of it fainter.
    gain = jax.random.uniform(key, minval=0.72, maxval=1.12)
    return display._replace(image=jnp.clip(0.5 + gain * (display.image - 0.5), 0, 1))


class PlainDisplays(struct.PyTreeNode):
    """Rectangles of any grey, faintly shaded. Clutter alone teaches that what is bright is ink."""

    rectangles: ClutterDisplays

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Draw a grey, and light ink wherever it is dark enough for ink to show."""
        keys, config = jax.random.split(key, 5), self.rectangles.config
        grey, ink, roughness, chance = jax.random.uniform(keys[0], (4,))
        grey = jnp.clip(1.3 * grey - 0.15, 0, 1)
        empty = (grey > 0.7) | (chance < 0.2)
        canvas = jnp.array([config.width, config.height])
        size = jax.random.randint(keys[1], (2,), self.rectangles.data.images.shape[1] // 2, canvas)
        size = jnp.maximum(size, self.rectangles.data.images.shape[1])
        crowding = 1 - size.prod() / canvas.prod()
        absent = jnp.where(empty, 1, crowding * (1 - 1 / self.rectangles.targets))
        clean = self.rectangles.replace(config=replace(config, noise=0), size=size, absent=absent)
        display = clean.draw(keys[2], item)
        slope = 0.5 * roughness * jax.random.normal(keys[3], (2,)) / canvas
        shade = (pixel_grid(config.width, config.height) - size / 2) @ slope
        ground = (grey + shade + 0.5 * roughness**3 * clutter(keys[4], config))[..., None]
        strokes = jnp.where((display.labels >= 0).any(), display.image, 0) * (0.4 + 0.6 * ink)
        return display._replace(image=jnp.clip(ground + strokes * (1 - ground), 0, 1))


def training_sources(
    config: BeliefConfig, data: Data, stage: str, *, plain: bool, at_borders: float = 0.0
) -> tuple[Source, ...]:
    """The configured displays, rectangles, and perhaps plain ones, each with several targets."""
    side = config.display.width if stage == "what" else config.display.width * 3 // 2
    if isinstance(data, LabelledPictures):
        width, height = (min(side, int(most)) for most in data.photos.sizes.max(0))
        crops = VariedCrops(SceneCrops(data, width, height, MOST_TARGETS_IN_A_CROP))
        return crops, crops
    own = ClutterDisplays(data, config.display, distortion=config.distortion)
    rectangle = own.replace(config=replace(config.display, width=side, height=side, disc=False))
    if stage == "what":
        pair = own.replace(targets=5), rectangle.replace(targets=4)
    else:
        pair = own.replace(targets=3, absent=0.3), rectangle.replace(targets=6, absent=0.15)
    sources = tuple(VariedDisplays(displays) for displays in pair)
    if plain:
        return *sources, PlainDisplays(pair[1].replace(at_borders=at_borders))
    return sources
