"""The other side of each comparison. Each function takes a batch size and returns the work."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import paper_torch
import searchers_numpy
import torch
from timing import Pace, Ways, Work, quickest, rate, scanpath_pairs
from torch import Tensor, nn
from torch.nn import functional

from fovea_jax.models.registry import preset

GPU = torch.cuda.is_available()
if GPU:
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("high")  # As the baseline's own command sets it.
_model = functools.cache(paper_torch.Model)


def _pace(work: Work, batch: int) -> Pace:
    work()  # The first call may compile.
    return functools.partial(rate, work, batch, lambda _: GPU and torch.cuda.synchronize())


def ways(make: Callable[[int], Work], batches: Sequence[int], eager: bool) -> Ways:
    """Eager at each batch size, and compiled at the best of them."""
    paces = {f"{batch}": _pace(make(batch), batch) for batch in batches}
    batch = int(quickest(paces))
    nothing_to_fuse = warp_polar, dense_retina, searcher, foveate, multimatch
    if not (eager or make.func in nothing_to_fuse or make.args == ("encode",)):
        # `torch.compile` refuses the baseline's inference mode.
        paper_torch.Model.search = torch.no_grad()(paper_torch.Model.search.__wrapped__)
        try:
            paces[f"{batch}, compiled"] = _pace(torch.compile(make(batch)), batch)
        except torch._dynamo.exc.TorchDynamoException as error:
            print(f"torch.compile failed: {str(error)[:200]}", file=sys.stderr)
    memory = {"megabytes": torch.cuda.max_memory_allocated() / 2**20} if GPU else {}
    return {how: (pace, memory) for how, pace in paces.items()}


def baseline(name: str, batch: int) -> Work:
    """One of `paper_torch.py`'s workloads."""
    model, digits, labels = _model(), torch.rand(batch, 28, 28), torch.randint(10, (batch,))
    images, _ = model.displays(digits)
    return {
        "display": lambda: model.displays(digits),
        "encode": lambda: model.encode(images),
        "search": lambda: model.search(images),
        "evaluate": lambda: model.search(model.displays(digits)[0]),
        "train_what": lambda: model.train_what(digits, labels),
        "train_where": lambda: model.train_where(digits),
    }[name]


def dense_retina(side: int, grid: tuple[int, int, int], batch: int) -> Work:
    """The baseline's `encode`, at another size."""
    images, retina = torch.rand(batch, side * side), torch.randn(side * side, 2 * math.prod(grid))
    return lambda: images @ retina


def _offsets(angles: int, radii: int, least: float, most: float) -> Tensor:
    points = np.exp(2j * np.pi * np.arange(angles) / angles)[:, None] * np.geomspace(
        least, most, radii
    )
    return torch.tensor(np.stack([points.real, points.imag], -1), dtype=torch.float32)


def _sample(images: Tensor, gazes: Tensor, offsets: Tensor) -> Tensor:
    scale = 2 / (torch.tensor([images.shape[3], images.shape[2]]) - 1)
    grid = (gazes * scale - 1)[:, None, None] + offsets * scale
    return functional.grid_sample(images, grid, align_corners=True)


def grid_sample(shape: tuple[int, int, int], angles: int, radii: int, batch: int) -> Work:
    """Bilinear patches of images of that shape."""
    images, gazes = torch.rand(batch, shape[2], *shape[:2]), 32 + 64 * torch.rand(batch, 2)
    offsets = _offsets(angles, radii, 1, 64)
    return lambda: _sample(images, gazes, offsets)


def warp_polar(shape: tuple[int, int, int], angles: int, radii: int, batch: int) -> Work:
    """The same through OpenCV."""
    rng = np.random.default_rng(0)
    pairs = [(rng.random(shape, "f"), 32 + 64 * rng.random(2)) for _ in range(batch)]
    flags = cv2.WARP_POLAR_LOG | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return lambda: [cv2.warpPolar(image, (radii, angles), gaze, 64, flags) for image, gaze in pairs]


class _PolarConv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__(inputs, outputs, (stride[0] + 2, stride[1] + 2), stride)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([x[:, :, -1:], x, x[:, :, :1]], 2)
        return super().forward(torch.cat([x[..., :1], x, x[..., -1:]], 3))


class RetinotopicNet(nn.Module):
    """The `retinotopic-mnist` network, channels last, with plain bilinear sampling."""

    def __init__(self) -> None:
        super().__init__()
        config = preset("retinotopic-mnist")
        (early, late, hidden), grid = config.widths, config.grid
        stem = _PolarConv(1, early, (grid.angles // 16, grid.radii // 16))
        self.early = nn.Sequential(stem, nn.ReLU(True), _PolarConv(early, early), nn.ReLU(True))
        self.localiser = nn.Sequential(
            nn.Conv2d(early, early, 1), nn.ReLU(True), nn.Conv2d(early, 1, 1)
        )
        self.down = _PolarConv(early, late, (2, 2))
        self.deep = nn.ModuleList(_PolarConv(late, late) for _ in range(config.depth))
        self.widen = nn.Conv2d(late, 2 * late, 1)
        self.dense = nn.Sequential(nn.Linear(16 * late, hidden), nn.LayerNorm(hidden))
        self.recurrent = nn.Linear(hidden, hidden, bias=False)
        self.output = nn.Sequential(nn.RMSNorm(hidden), nn.Linear(hidden, 10))
        self.offsets = _offsets(grid.angles, grid.radii, grid.min_radius, grid.max_radius)
        self.places = (
            self.offsets.reshape(16, -1, 16, grid.radii // 16, 2).mean((1, 3)).flatten(0, 1)
        )
        self.turns = (torch.arange(8)[:, None] + torch.arange(8)) % 8
        self.to(memory_format=torch.channels_last)

    def describe(self, early: Tensor) -> Tensor:
        """The layout around the gaze, at each of eight turns."""
        x = self.down(early)
        for conv in self.deep:
            x = x + conv(x.relu())
        around = self.widen(x.relu()).relu_().permute(0, 2, 3, 1).amax(2)
        return self.dense(around[:, self.turns].flatten(2))

    def forward(self, images: Tensor, gazes: Tensor, half_turns: bool) -> tuple[Tensor, Tensor]:
        """The greedy logits after one saccade, and the aggregate ones after four."""
        states = [torch.zeros(self.recurrent.in_features)]
        for look in range(5):
            early = self.early(_sample(images, gazes, self.offsets))
            gazes = gazes + self.localiser(early).flatten(1).softmax(1) @ self.places
            if look:
                views = [early, early.roll(-1, 2)] if half_turns else [early]
                description = torch.cat([self.describe(view) for view in views], 1)
                states.append((description + self.recurrent(states[-1])).relu_())
        return self.output(states[1]).flatten(1), self.output(states[-1]).flatten(1)


def retinotopic(training: bool, batch: int) -> Work:
    """A four-saccade step of Adam, or inference."""
    network, labels = RetinotopicNet(), torch.randint(10, (batch,))
    images, gazes = torch.rand(batch, 1, 36, 36), torch.full((batch, 2), 18.0)
    adam = torch.optim.AdamW(network.parameters(), 1e-5, fused=True)

    def step() -> None:
        adam.zero_grad()
        both = network(images, gazes, half_turns=False)
        sum(functional.cross_entropy(logits, labels) for logits in both).backward()
        adam.step()

    def infer() -> Any:
        with torch.no_grad():
            return network(images, gazes, half_turns=True)

    return step if training else infer


def searcher(name: str, count: int) -> Work:
    """Whole searches for a grating, in NumPy."""
    from fovea_jax.stimuli.gratings import GratingDisplays
    from fovea_jax.stimuli.visibility import grating_visibility

    d_primes = grating_visibility(GratingDisplays(noise=0.2, d_prime=4.0)).d_primes
    return functools.partial(searchers_numpy.search, name, d_primes, count, 0.9)


def foveate(shape: tuple[int, int, int], batch: int) -> Work:
    """The same blend of pyramid levels as `fovea_jax/sensors/acuity.py`, through OpenCV."""
    image, pixels_per_degree = np.random.default_rng(0).random(shape, "f"), max(shape) / 32
    at_gaze, slope = (value * 0.106 / math.log(64) / 2 for value in (pixels_per_degree, 1 / 2.3))
    halvings = math.ceil(math.log2(at_gaze + slope * math.hypot(*shape[:2])))

    def work() -> np.ndarray:
        levels = [image]
        for _ in range(halvings):
            levels.append(cv2.pyrDown(levels[-1]))
        seen = levels.pop()
        for number, level in reversed(list(enumerate(levels))):
            (height, width, _), step = level.shape, 2**number
            x, y = (
                step * np.arange(width, dtype="f") - 700,
                step * np.arange(height, dtype="f") - 400,
            )
            share = cv2.sqrt(x**2 + y[:, None] ** 2)
            share *= slope / step
            share += at_gaze / step - 1
            np.clip(share, 0, 1, out=share)
            seen = cv2.blendLinear(
                cv2.pyrUp(seen, dstsize=(width, height)), level, share, 1 - share
            )
        return seen

    return work


def multimatch(count: int) -> Work:
    """Pairs of scanpaths, through multimatch-gaze."""
    from multimatch_gaze import docomparison

    def records(path: np.ndarray) -> np.ndarray:
        return np.rec.fromarrays([*path.T, np.ones(len(path))], names="start_x,start_y,duration")

    pairs = [[*map(records, pair)] for pair in zip(*scanpath_pairs(count), strict=True)]
    return lambda: [docomparison(*pair, screensize=[1024, 768]) for pair in pairs]
