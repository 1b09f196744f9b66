"""Train and search on whatever devices this process has, and save what came of it.

python on_devices.py RUN RESULTS.npz
"""

import sys
from functools import partial

import jax
import numpy as np
from jax._src.lib import xla_client

import fovea_jax as fj
from fovea_jax.cluster import join_cluster

# Gloo would otherwise listen on the machine's outward address.
gloo = xla_client._xla.make_gloo_tcp_collectives
xla_client._xla.make_gloo_tcp_collectives = partial(gloo, hostname="127.0.0.1")
join_cluster()

run, results = sys.argv[1:]
changes = {"data": "sample", "widths": (4, 8, 16), "depth": 0, "joint.steps": 0}
changes |= {"greedy": {"steps": 6, "batch": 7, "optimiser": "adam"}}
config = fj.override(fj.preset("retinotopic-mnist"), changes)
trained = fj.train(config, run)
reopened = fj.train(config, run)
try:
    refused = not fj.train(fj.override(config, {"seed": 1}), run)
except fj.FoveaError:
    refused = True  # In every process, though only the first can see the folder.

model, digits = fj.load_model("paper"), fj.load_dataset("sample", "test")
displays, key = fj.ClutterDisplays(digits, contrast=0.7), jax.random.key(0)
outcomes = list(fj.run_trials(key, model, displays, trials=11, batch=7))
pictures = [
    np.pad(digit / 255, ((0, 30), (n, 9), (0, 0))) for n, digit in enumerate(digits.images[:5])
]
found = fj.search_images(trained, pictures, saccades=1)


# A softmax ignores this bias, so its gradient is only rounding, which Adam then magnifies.
for each in (trained, reopened):
    each.agent.network.localiser_output.bias[...] *= 0


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


np.savez(
    results,
    refused=refused,
    devices=jax.device_count(),
    trained=flat(trained.weights()),
    reopened=flat(reopened.weights()),
    labels=flat([outcome.answers.label for outcome in outcomes]),
    scanpaths=flat([outcome.scanpath for outcome in outcomes]),
    found=[result.targets[0][1:4] for result in found],
)
