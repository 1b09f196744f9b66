"""Times for docs/photographs.md. Run each on a quiet machine.

python benchmarks/photograph_speed.py dinov2       # against transformers
python benchmarks/photograph_speed.py large        # 12 megapixels
python benchmarks/photograph_speed.py mixed 50     # that many pictures of mixed sizes
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np
import skimage.data
from PIL import Image

import fovea_jax as fj
from fovea_jax.allocator import keep_freed_memory
from fovea_jax.evaluation.batches import run_batch

NAME, BATCHES, REPEATS = "facebook/dinov2-small", (1, 4), 4
CUP = skimage.data.coffee()[15:305, 170:412]


def best_time(work: Callable, items: int = 1, repeats: int = REPEATS) -> str:
    """The least wall and processor times for an item, after one run to warm up."""
    times = []
    for _ in range(1 + repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        jax.block_until_ready(work())
        times.append([time.perf_counter(), time.process_time()] - start)
    return "{:.0f} ms, and {:.0f} ms of processor time".format(*np.min(times[1:], 0) * 1e3 / items)


def dinov2() -> None:
    """For an image of 224 x 224, at each precision and batch."""
    import torch
    from transformers import Dinov2Model

    forward = jax.jit(jax.vmap(lambda network, image: network(image), (None, 0)))
    for dtype in (torch.float32, torch.bfloat16):
        ours = fj.load_pretrained(NAME, bfloat16=dtype == torch.bfloat16)
        theirs = torch.inference_mode()(Dinov2Model.from_pretrained(NAME).to(dtype).eval().forward)
        for batch in BATCHES:
            images = np.random.default_rng(0).random((batch, 224, 224, 3), np.float32)
            tensor = torch.from_numpy(images).permute(0, 3, 1, 2).to(dtype).contiguous()
            print(dtype, batch, "Flax", best_time(partial(forward, ours, images), batch))
            print(dtype, batch, "transformers", best_time(partial(theirs, tensor), batch))


def large() -> None:
    """From the file to the result. With no cup there, the search may take all its looks."""
    model = fj.load_model("photo").with_examples(CUP)
    for name in ("coffee", "astronaut"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "large.jpg")
            Image.fromarray(getattr(skimage.data, name)()).resize((4000, 3000)).save(path)
            print(name, best_time(partial(fj.search_images, model, path), repeats=1))


def mixed(count: str) -> None:
    """Sides are from 200 to 2,000 pixels."""
    model, coffee = (
        fj.load_model("photo").with_examples(CUP),
        Image.fromarray(skimage.data.coffee()),
    )
    widths = 200 * 10 ** np.random.default_rng(0).random(int(count))
    results = fj.search_images(model, (coffee.resize((int(w), int(w * 2 / 3))) for w in widths))
    found = sum(result.status == "found" for result in results)
    print(f"{found} of {count} found, in {run_batch.jitted(False)._cache_size()} compilations")


if __name__ == "__main__":
    keep_freed_memory()
    {"dinov2": dinov2, "large": large, "mixed": mixed}[sys.argv[1]](*sys.argv[2:])
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
