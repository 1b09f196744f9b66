"""A new gaze policy, which prefers short saccades, beside the shipped one."""

import jax.numpy as jnp
import numpy as np

import fovea_jax as fj


def thrifty(key, belief):
    """Weigh each place's gain against the length of the saccade."""
    places = belief.prospects
    distance = jnp.linalg.norm(places.positions - belief.seen[0], axis=1)
    return places.positions[jnp.argmax(places.gains / (5 + distance) ** 2)], None


def report(name, model):
    digits = fj.load_dataset("sample", "test")
    recording = fj.record_trials(
        model, digits, contrasts=[0.2], eccentricities=[35], trials=128, saccades=3
    )
    (score,) = fj.proportions(recording.trials, "correct")
    amplitude = np.mean([saccade["amplitude"] for saccade in recording.saccades])
    print(f"{name}: accuracy {score['correct']:.3f}, mean saccade {amplitude:.1f} pixels")
    return amplitude


shipped = fj.load_model("belief")
changed = shipped.replace(agent=shipped.agent.replace(policy=thrifty))
amplitudes = report("shipped", shipped), report("thrifty", changed)
