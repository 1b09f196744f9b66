"""The paper's agent, which has no memory to go stale, follows a digit that moves between looks."""

import jax
import jax.numpy as jnp

import fovea_jax as fj

ANGLES = 0.4 * jnp.arange(16)
PATH = jnp.round(64 + 25 * jnp.stack([jnp.cos(ANGLES), jnp.sin(ANGLES)], 1))


def follow(key, model, displays):
    """How far each saccade lands from the place where the digit was seen."""
    display_key, search_key = jax.random.split(key)

    def frame(position):
        # One key for every frame: the clutter and the digit stay, and only its place changes.
        return displays.replace(positions=position[None]).draw(display_key).image

    def look(carry, position):
        scene = model.sensor.prepare(frame(position))
        carry, _ = fj.advance(model.sensor, model.agent, scene, carry, looks=1)
        return carry, jnp.linalg.norm(carry.gaze - position)

    start = fj.begin(search_key, model.agent, fj.Task.of(frame(PATH[0])))
    return jax.lax.scan(look, start, PATH)[1]


displays = fj.ClutterDisplays(fj.load_dataset("sample", "test"), contrast=0.7)
keys = jax.random.split(jax.random.key(0), 32)
errors = jax.jit(jax.vmap(follow, (0, None, None)))(keys, fj.load_model("paper"), displays)
print(f"The digit moves 10 pixels a look. Median landing error: {jnp.median(errors):.1f} pixels")
