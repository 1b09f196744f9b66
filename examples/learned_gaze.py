"""A gaze policy learns the grating task from reward alone: python learned_gaze.py [STEPS]

The policy scores a look at place k as  sharpness * log sum_i p_i * K(distance from k to i),
where p is the posterior. It is never told its own visibility. It starts at random, pays 1 for each
fixation, and learns K and the sharpness by REINFORCE.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np

import fovea_jax as fj

STEPS = int(sys.argv[1]) if sys.argv[1:] else 400
TRIES, SACCADES = 8, 24  # Searches of each display, and the most that one is followed for.
KNOTS = np.arange(11) * 1.5  # The distances, in degrees, between which log K is interpolated.


class LearnedGaze(fj.Part):
    distances: jax.Array  # (gazes, places), in degrees
    log_kernel: jax.Array
    log_sharpness: jax.Array
    constants = ("distances",)

    def logits(self, log_posterior):
        kernel = jnp.exp(jnp.interp(self.distances, KNOTS, self.log_kernel))
        return jnp.exp(self.log_sharpness) * jnp.log(kernel @ jnp.exp(log_posterior))

    def __call__(self, key, log_posterior, d_primes):
        """The agent looks at the best score. With Gumbel noise, that is a draw from the softmax."""
        return self.logits(log_posterior) + jax.random.gumbel(key, log_posterior.shape)


def loss(key, policy, context, progress):
    """Make each saccade likelier by as much as its search was shorter than the others."""
    (model, displays), (display_key, key) = context, jax.random.split(key)
    image, agent = displays.draw(display_key).image, model.agent.replace(policy=policy)

    def keep(glimpse, decision):
        place = (agent.places == decision.gaze).all(1).argmax()
        return decision.maps["belief"].log_probabilities, place, decision.stop

    def search(key):
        return fj.search(key, model.sensor, agent, image, saccades=SACCADES, keep=keep)

    # Each is shaped (tries, looks, ...).
    searches = jax.vmap(search)(jax.random.split(key, TRIES))
    posteriors, places, stops = jax.lax.stop_gradient(searches)
    goes_on = stops.cumsum(1) == 0
    still_to_pay = jax.lax.cumsum(1.0 * goes_on, 1, reverse=True)
    others = (still_to_pay.sum(0) - still_to_pay) / jnp.maximum(goes_on.sum(0) - goes_on, 1)
    log_chances = jax.nn.log_softmax(jax.vmap(jax.vmap(policy.logits))(posteriors))
    chosen = jnp.take_along_axis(log_chances, places[..., None], 2)[..., 0]
    surrogate = (goes_on * (still_to_pay - others) * chosen).sum(1)
    return {"loss": surrogate, "fixations": 1 + goes_on.sum(1)}


task, elm = fj.GratingDisplays(noise=0.2, d_prime=4), fj.load_model("elm")
distances = np.linalg.norm(task.places - task.places[:, None], axis=2) / task.pixels_per_degree
untrained = LearnedGaze(jnp.asarray(distances), jnp.zeros(len(KNOTS)), jnp.zeros(()))
stage = fj.StageConfig(steps=STEPS, batch=32, optimiser="adam", learning_rate=0.05, weight_decay=0)
learned = fj.fit(jax.random.key(0), untrained, loss, fj.with_visibility(elm, task), stage)

fixations = {}
for name, policy in (("untrained", untrained), ("learned", learned), ("elm", elm.agent.policy)):
    model = elm.replace(agent=elm.agent.replace(policy=policy))
    (cell,) = fj.run_task(model, task, trials=10 * STEPS, error_rate=0.05, seed=1).cells
    fixations[name] = cell["mean_fixations"]
    line = "{mean_fixations:.2f} ({mean_fixations_low:.2f} to {mean_fixations_high:.2f}) fixations"
    print(f"{name}: {line.format(**cell)}, {cell['error_rate']:.1%} errors")
