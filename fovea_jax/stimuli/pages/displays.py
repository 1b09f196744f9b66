"""Sheets as a camera would see them: written on, lit unevenly, blurred and grainy.

    image = blur(light * (ground + coverage * (ink - ground))) + grain

The ground is paper of one grey, or a photograph. The ink is darker or lighter than it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fovea_jax.data.datasets import Dataset
from fovea_jax.data.photos import Photos
from fovea_jax.geometry import pixel_grid
from fovea_jax.resampling import resample, resampling_matrix
from fovea_jax.stimuli.base import NO_LABEL, Display
from fovea_jax.stimuli.pages.glyphs import FRAME_PER_INK, varied_digits
from fovea_jax.stimuli.pages.layouts import draw_sheets
from fovea_jax.stimuli.pages.sheets import BLANK, DIGITS, SIDE, Sheets
from fovea_jax.stimuli.pages.textures import load_textures
from fovea_jax.stimuli.pages.typefaces import font_families
from fovea_jax.stimuli.targets import distort, ink_box, pick

TILE = 32  # The side of the square in which one digit is written.
GLYPHS_PER_SHEET = 3  # Of each kind.
DISTORTION = 0.09
DARK_INK = 0.65  # The share of displays.
FAINTEST_INK = 0.14  # Its difference from the paper.
INKED_PHOTOGRAPHS = 0.25  # The share that have a sheet laid over them.


def _uniform(key: PRNGKeyArray, low: float, high: float, shape: tuple[int, ...] = ()) -> Array:
    return jax.random.uniform(key, shape, minval=low, maxval=high)


def _written_tile(key: PRNGKeyArray, glyph: Array, box: Array) -> tuple[Array, Array, Array]:
    """A glyph fitted to a blank: its tile, the tile's top-left corner, and the ink's extent."""
    warp_key, narrow_key, weight_key = jax.random.split(key, 3)
    glyph = distort(warp_key, glyph, amount=DISTORTION)
    middle, extent = ink_box(glyph[..., 0])
    tall = jnp.maximum(box[3], 1) / extent.max()
    wide = jnp.minimum(tall * _uniform(narrow_key, 0.75, 1.1), jnp.maximum(box[2], 1) / extent[0])
    scale, corner = jnp.stack([wide, tall]), jnp.round(box[:2]).astype(int) - TILE // 2
    places = (jnp.arange(TILE)[:, None] + corner - box[:2]) / scale + middle
    across, down = (resampling_matrix(places[:, i], len(glyph), 1 / scale[i]) for i in (0, 1))
    # A power below one thickens the strokes, and a power above one thins them.
    glyph = (glyph / jnp.maximum(glyph.max(), 1e-6) + 1e-6) ** (2 ** _uniform(weight_key, -0.7, 1))
    return jnp.clip(resample(glyph, down, across)[..., 0], 0, 1), corner, scale * extent


def _with_tiles(tiles: Float[Array, "n tile tile"], corners: Int[Array, "n 2"]) -> Array:
    """The sum of tiles on an empty sheet. Products with shifted identities put them in place."""
    places = corners[:, :, None, None] + jnp.arange(TILE)[:, None]
    across, down = jnp.moveaxis((places == jnp.arange(SIDE)).astype(tiles.dtype), 1, 0)
    return down.reshape(-1, SIDE).T @ (tiles @ across).reshape(-1, SIDE)


def _gaussian_rows(places: Array, length: int, deviation: Array | float) -> Array:
    weights = jnp.exp(
        -0.5 * jnp.minimum(((places[:, None] - jnp.arange(length)) / deviation) ** 2, 60)
    )
    return weights / weights.sum(1, keepdims=True)


def _light(key: PRNGKeyArray) -> Float[Array, "side side"]:
    """A slope, soft patches, and sometimes the edge of a shadow."""
    keys = jax.random.split(key, 6)
    slope, patchy, shadow, softness = jax.random.uniform(keys[0], (4,))
    offsets = pixel_grid(SIDE, SIDE) - SIDE / 2
    x, y = offsets[..., 0], offsets[..., 1]
    tilt = 0.4 * slope**2 * jax.random.normal(keys[1], (2,)) / SIDE
    smooth = _gaussian_rows(jnp.linspace(0, 7, SIDE), 8, 0.7)
    patches = 0.15 * patchy**3 * smooth @ jax.random.normal(keys[2], (8, 8)) @ smooth.T
    angle, distance = _uniform(keys[3], 0, 2 * np.pi), _uniform(keys[4], -20, 80)
    beyond = (x * jnp.cos(angle) + y * jnp.sin(angle) - distance) / (0.5 + 15 * softness**2)
    depth = jnp.where(shadow < 0.25, _uniform(keys[5], 0.1, 0.55), 0)
    return (1 + tilt[0] * x + tilt[1] * y + patches) * (1 - depth * jax.nn.sigmoid(beyond))


class Pages(struct.PyTreeNode):
    """A source of small pages. Rows with no label, but with a size, mark letters like digits."""

    glyphs: Dataset
    sheets: Sheets
    textures: Photos
    grain: Float[Array, "rows columns"]
    """Normal deviates, from which each display takes a square."""
    on_photographs: bool = struct.field(pytree_node=False, default=False)
    """The ground is a photograph, mostly with no ink on it at all."""

    def draw(self, key: PRNGKeyArray, item: Int[Array, ""] | None = None) -> Display:
        """Make one display."""
        sheet_key, ground_key, camera_key = jax.random.split(key, 3)
        page = self._written_sheet(sheet_key)
        page = (self._on_photograph if self.on_photographs else self._on_paper)(ground_key, page)
        return page._replace(image=self._photographed(camera_key, page.image)[..., None])

    def _written_sheet(self, key: PRNGKeyArray) -> Display:
        """A sheet with its blanks filled. The image is the ink's coverage, with no channel axis."""
        keys = jax.random.split(key, 4)
        number = jax.random.randint(keys[0], (), 0, len(self.sheets.ink))
        ink, size, boxes, labels = (jnp.asarray(column)[number] for column in self.sheets)
        glyphs, glyph_labels = pick(keys[1], self.glyphs, DIGITS)
        tile_keys, blank = jax.random.split(keys[2], DIGITS), labels[:DIGITS] == BLANK
        tiles, corners, written = jax.vmap(_written_tile)(tile_keys, glyphs, boxes[:DIGITS])
        handwriting = _with_tiles(jnp.where(blank[:, None, None], tiles, 0), corners)
        strengths = jnp.minimum(_uniform(keys[3], 0.5, 1.5, (2,)), 1)
        coverage = jnp.maximum(strengths[0] * ink / 255, strengths[1] * jnp.minimum(handwriting, 1))
        labels = labels.at[:DIGITS].set(jnp.where(blank, glyph_labels, labels[:DIGITS]))
        written = jnp.where(blank[:, None], written, boxes[:DIGITS, 2:])
        extents = jnp.concatenate([written, boxes[DIGITS:, 2:]])
        frames = FRAME_PER_INK * extents.max(1)
        return Display(coverage, size, boxes[:, :2], labels, extents, frames)

    def _on_paper(self, key: PRNGKeyArray, page: Display) -> Display:
        grey_key, light_key = jax.random.split(key)
        polarity, brightness, strength, evenness = jax.random.uniform(grey_key, (4,))
        # These are for dark ink. Some paper is pure white, and some ink pure black.
        paper = jnp.minimum(0.4 + 0.75 * brightness, 1)
        ink = (paper - FAINTEST_INK) * jnp.maximum(1 - 1.25 * strength**0.8, 0)
        image = paper + page.image * (ink - paper)
        image = jnp.where(polarity < DARK_INK, image, 1 - image)
        # Without the barrier, XLA would draw the random numbers again for every pixel.
        image, light = jax.lax.optimization_barrier((image, _light(light_key)))
        light = light / jnp.maximum(light.max(), 1)  # So no ink is lost in glare.
        return page._replace(image=image * jnp.where(evenness < 0.25, 1, light))

    def _on_photograph(self, key: PRNGKeyArray, page: Display) -> Display:
        item_key, corner_key, mirror_key, look_key = jax.random.split(key, 4)
        item = jax.random.randint(item_key, (), 0, len(self.textures.sizes))
        whole = jnp.asarray(self.textures.sizes)[item]
        corner = jax.random.randint(corner_key, (2,), 0, jnp.maximum(whole - SIDE, 0) + 1)
        corner += whole * jax.random.bernoulli(mirror_key, shape=(2,))
        ground = self.textures.crop(item, corner, width=SIDE, height=SIDE)[..., 0]
        inked, negative, gain, polarity = jax.random.uniform(look_key, (4,))
        ground = jnp.where(negative < 0.15, 1 - ground, ground)
        # Under ink, the photograph is paled, so that the ink shows everywhere.
        paled = 1 - (0.15 + 0.55 * gain) * (1 - ground)
        with_ink = paled * (1 - page.image)
        with_ink = jnp.where(polarity < 0.5, with_ink, 1 - with_ink)
        inked = inked < INKED_PHOTOGRAPHS
        return page._replace(
            image=jnp.where(inked, with_ink, 0.5 + (0.7 + 0.5 * gain) * (ground - 0.5)),
            size=jnp.where(inked, page.size, jnp.minimum(whole, SIDE)),
            labels=jnp.where(inked, page.labels, NO_LABEL),
            frames=jnp.where(inked, jnp.asarray(page.frames), 0),
        )

    def _photographed(self, key: PRNGKeyArray, image: Array) -> Array:
        amount_key, corner_key = jax.random.split(key)
        blur, noise, sharpening = jax.random.uniform(amount_key, (3,))
        lens = _gaussian_rows(jnp.arange(SIDE), SIDE, 0.2 + 0.85 * blur**2)
        # A phone sharpens its pictures, which leaves a halo about the ink.
        halo = _gaussian_rows(jnp.arange(SIDE), SIDE, 1.2)
        lens = lens + jnp.maximum(sharpening - 0.65, 0) * (lens - halo)
        corner = jax.random.randint(corner_key, (2,), 0, len(self.grain) - SIDE)
        grain = jax.lax.dynamic_slice(self.grain, tuple(corner), (SIDE, SIDE))
        return jnp.clip(
            lens @ image @ lens.T + 0.04 * jnp.maximum(1.3 * noise - 0.3, 0) ** 3 * grain, 0, 1
        )


def make_pages(
    digits: Dataset,
    *,
    sheets: int,
    fonts: str = "",
    photographs: tuple[str, ...] = (),
    seed: int = 0,
) -> Pages:
    """Draw the sheets and glyphs, from the training split of the fonts and photographs."""
    rng, families = np.random.default_rng(seed), font_families(fonts, "train")
    textures = load_textures(rng, photographs, "train")
    glyphs = varied_digits(rng, digits, families, each=GLYPHS_PER_SHEET * sheets)
    grain = jnp.asarray(rng.standard_normal((3 * SIDE, 3 * SIDE), np.float32))
    return Pages(glyphs, draw_sheets(rng, glyphs, families, count=sheets), textures, grain)
