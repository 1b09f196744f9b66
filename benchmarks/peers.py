"""The other side of each comparison. Each function takes a batch size and returns the work."""

import functools

import cv2
import numpy as np
import paper_torch
import torch
from timing import Work
from torch import Tensor, nn
from torch.nn import functional

import fovea_jax as fj
from fovea_jax.geometry import log_polar_offsets

SAMPLER_GRID = fj.LogPolarConfig(angles=64, radii=64, max_radius=64, antialias=False)
_model = functools.cache(paper_torch.Model)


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


def _sample(images: Tensor, gazes: Tensor, offsets: Tensor) -> Tensor:
    grid = (gazes[:, None, None] + offsets) * (2 / (images.shape[-1] - 1)) - 1
    return functional.grid_sample(images, grid, align_corners=True)


def grid_sample(batch: int) -> Work:
    """64 x 64 bilinear patches of 128 x 128 grey images."""
    images, gazes = torch.rand(batch, 1, 128, 128), 32 + 64 * torch.rand(batch, 2)
    offsets = torch.tensor(log_polar_offsets(SAMPLER_GRID))
    return lambda: _sample(images, gazes, offsets)


def warp_polar(batch: int) -> Work:
    """The same through OpenCV."""
    rng = np.random.default_rng(0)
    pairs = [(rng.random((128, 128), "f"), 32 + 64 * rng.random(2)) for _ in range(batch)]
    flags = cv2.WARP_POLAR_LOG | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return lambda: [cv2.warpPolar(image, (64, 64), gaze, 64, flags) for image, gaze in pairs]


class _PolarConv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, stride + 2, stride)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([x[:, :, -1:], x, x[:, :, :1]], 2)
        return super().forward(torch.cat([x[..., :1], x, x[..., -1:]], 3))


class RetinotopicNet(nn.Module):
    """The `retinotopic-mnist` network, channels last, with plain bilinear sampling."""

    def __init__(self) -> None:
        super().__init__()
        config = fj.preset("retinotopic-mnist")
        early, late, hidden = config.widths
        self.early = nn.Sequential(
            _PolarConv(1, early, 2), nn.ReLU(True), _PolarConv(early, early), nn.ReLU(True)
        )
        self.localiser = nn.Sequential(
            nn.Conv2d(early, early, 1), nn.ReLU(True), nn.Conv2d(early, 1, 1)
        )
        self.down = _PolarConv(early, late, 2)
        self.deep = nn.ModuleList(_PolarConv(late, late) for _ in range(config.depth))
        self.widen = nn.Conv2d(late, 2 * late, 1)
        self.dense = nn.Sequential(nn.Linear(2 * late, hidden), nn.LayerNorm(hidden))
        self.recurrent = nn.Linear(hidden, hidden, bias=False)
        self.output = nn.Sequential(nn.RMSNorm(hidden), nn.Linear(hidden, 10))
        self.offsets = torch.tensor(log_polar_offsets(config.grid))
        self.places = self.offsets.reshape(16, 2, 16, 2, 2).mean((1, 3)).flatten(0, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, gazes: Tensor) -> tuple[Tensor, Tensor]:
        """The greedy logits after one saccade, and the aggregate ones after four."""
        states = [torch.zeros(self.recurrent.in_features)]
        for look in range(5):
            early = self.early(_sample(images, gazes, self.offsets))
            gazes = gazes + self.localiser(early).flatten(1).softmax(1) @ self.places
            if look:
                x = self.down(early)
                for conv in self.deep:
                    x = x + conv(x.relu())
                description = self.dense(self.widen(x.relu()).relu_().amax(3).mean(2))
                states.append((description + self.recurrent(states[-1])).relu_())
        return self.output(states[1]), self.output(states[-1])


def retinotopic(training: bool, batch: int) -> Work:
    """A four-saccade step of Adam, or inference."""
    network, labels = RetinotopicNet(), torch.randint(10, (batch,))
    images, gazes = torch.rand(batch, 1, 36, 36), torch.full((batch, 2), 18.0)
    adam = torch.optim.AdamW(network.parameters(), 1e-5, fused=True)

    def step() -> None:
        adam.zero_grad()
        sum(
            functional.cross_entropy(logits, labels) for logits in network(images, gazes)
        ).backward()
        adam.step()

    return step if training else torch.inference_mode()(lambda: network(images, gazes))
