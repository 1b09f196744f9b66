"""The eye of signal detection theory: a noisy response from each place where a target can be.

Place i, seen from gaze k, gives a response W with a mean of 0.5 if the target is there and -0.5 if
not, and a deviation of 1 / d'(k, i). The sensor reports it in units of that deviation,

    z = d' * W = d' * (mark - 0.5) + a standard normal deviate,

which stays finite where d' is 0. The noise is drawn afresh at each look. The sensor reads no real
picture: it is shown a `Marks`, in which the target's pixel is 1 and all others are 0.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fovea_jax.geometry import nearest
from fovea_jax.part import Part
from fovea_jax.sensors.base import Glimpse
from fovea_jax.stimuli.fast_noise import quick_normal


class Sensitivity(NamedTuple):
    """What an observer knows of its own eye, lesions and all. It says nothing of the scene."""

    now: Float[Array, " places"]
    """The d' of each place in this look."""
    d_primes: Float[Array, "gazes places"]
    """The same for a look at each place."""


class NoisySensor(Part):
    """A sensor defined by a map of visibility. It rounds each gaze to the nearest of its places."""

    places: Float[ArrayLike, "places 2"]
    d_primes: Float[ArrayLike, "places places"]
    """Row k holds the d' of every place while the gaze is on place k."""

    noisy: ClassVar = True
    constants: ClassVar = ("places", "d_primes")

    def blinded(self, blind: Callable[[Array, Array], Bool[Array, "..."]]) -> "NoisySensor":
        """The same eye, with a d' of 0 at the offsets (x, y) from the gaze where it is blind."""
        places = jnp.asarray(self.places)
        x, y = jnp.moveaxis(places - places[:, None], -1, 0)
        return self.replace(d_primes=jnp.where(blind(x, y), 0, self.d_primes))

    def prepare(
        self, image: Float[Array, "height width channels"], size: Int[Array, "2"] | None = None
    ) -> Float[Array, " places"]:
        """The mark at each place."""
        pixels = jnp.round(jnp.asarray(self.places)).astype(int)
        inside = (pixels < (jnp.array(image.shape[1::-1]) if size is None else size)).all(1)
        return jnp.where(inside, jnp.asarray(image)[pixels[:, 1], pixels[:, 0], 0], 0)

    def look(
        self,
        scene: Float[Array, " places"],
        gaze: Float[Array, "2"],
        key: PRNGKeyArray | None = None,
    ) -> Glimpse:
        """The features are z, and the extras a `Sensitivity`. Without a key, z is its mean."""
        places, d_primes = jnp.asarray(self.places), jnp.asarray(self.d_primes)
        fixated = nearest(places, gaze)
        responses = d_primes[fixated] * (scene - 0.5)
        if key is not None:
            responses += quick_normal(key, scene.shape)
        sensitivity = Sensitivity(d_primes[fixated], d_primes)
        return Glimpse(places[fixated], None, responses, extras=sensitivity)
