"""Putting targets on a background. A picture's pixel `side // 2` goes at its position."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from fovea_jax.config import DisplayConfig
from fovea_jax.data.photos import Photos
from fovea_jax.dense import merge_windows
from fovea_jax.stimuli.clutter import clutter


def _mixed(image: Array, pictures: Array, positions: Array, mix: Callable[..., Array]) -> Array:
    side = pictures.shape[1]

    def add(image: Array, target: tuple[Array, Array]) -> tuple[Array, None]:
        picture, position = target
        top_left = position[::-1].astype(int) - side // 2
        return merge_windows(mix, image, picture, top_left), None

    return jax.lax.scan(add, image, (pictures, positions))[0]


def with_ink(
    key: PRNGKeyArray,
    config: DisplayConfig,
    pictures: Float[Array, "targets side side channels"],
    positions: Float[Array, "targets 2"],
    contrast: Float[ArrayLike, ""],
) -> Float[Array, "height width channels"]:
    """The first paper's recipe: the brighter half as ink in fresh clutter, stretched to [0, 1]."""

    def mix(behind: Array, picture: Array) -> Array:
        ink = contrast * (picture / jnp.maximum(picture.max(), 1e-6) - 0.5)
        # Adding is averaging, once the image has been stretched.
        mixed = jnp.maximum(behind, ink) if config.mixing == "opaque" else behind + ink
        return jnp.where(ink > 0, mixed, behind)

    field = jnp.repeat(clutter(key, config)[..., None], pictures.shape[3], -1)
    image = _mixed(field, pictures, positions, mix)
    low, high = image.min(), image.max()
    return jnp.where(high > low, jnp.minimum((image - low) / (high - low), 1), 0.5)


def _photograph(key: PRNGKeyArray, photos: Photos, config: DisplayConfig, vary: bool) -> Array:
    item_key, corner_key, mirror_key, order_key, negative_key = jax.random.split(key, 5)
    item = jax.random.randint(item_key, (), 0, len(photos.sizes))
    size = jnp.asarray(photos.sizes)[item]
    room = jnp.maximum(size - jnp.array([config.width, config.height]), 0)
    corner = jax.random.randint(corner_key, (2,), 0, room + 1)
    corner += size * jax.random.bernoulli(mirror_key, shape=(2,))
    crop = photos.crop(item, corner, width=config.width, height=config.height)
    if not vary:
        return crop
    crop = crop @ jax.random.permutation(order_key, jnp.eye(crop.shape[-1]))
    return jnp.where(jax.random.bernoulli(negative_key, 0.3), 1 - crop, crop)


def with_pasted(
    key: PRNGKeyArray,
    config: DisplayConfig,
    pictures: Float[Array, "targets side side channels_and_mask"],
    positions: Float[Array, "targets 2"],
    contrast: Float[ArrayLike, ""],
    photos: Photos | None,
    *,
    vary: bool,
) -> Float[Array, "height width channels"]:
    """Masked pictures on a mirrored crop of a photograph, or on clutter. Contrast is opacity.

    With `vary`, a photograph's channels are shuffled and perhaps inverted, so that a few go far.
    """
    opacity = contrast * (1 if config.mixing == "opaque" else 0.5)

    def mix(behind: Array, picture: Array) -> Array:
        return jnp.clip(behind + opacity * (picture[..., :-1] - behind * picture[..., -1:]), 0, 1)

    if photos is None:
        image = jnp.repeat(0.5 + clutter(key, config)[..., None], pictures.shape[3] - 1, -1)
    else:
        image = _photograph(key, photos, config, vary)
    return _mixed(image, pictures, positions, mix)
