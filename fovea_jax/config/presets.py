"""The named configs. Each set of shipped weights comes from the preset of its name."""

from dataclasses import replace

from fovea_jax.config.models import BeliefConfig, Config, PaperConfig, RetinotopicConfig
from fovea_jax.config.parts import DisplayConfig, LogPolarConfig, PlacementConfig, StageConfig
from fovea_jax.errors import FoveaError


def _paper() -> Config:
    return PaperConfig(
        what=StageConfig(steps=10_000, batch=32, optimiser="adam", learning_rate=2e-3),
        where=StageConfig(steps=5_000, batch=200, optimiser="adam", learning_rate=1e-3),
    )


def _belief() -> Config:
    return BeliefConfig(
        display=DisplayConfig(min_contrast=0.1, max_contrast=1.0),
        what=StageConfig(steps=10_000, batch=16),
        where=StageConfig(steps=14_000, batch=48, learning_rate=5e-3),
        plain=StageConfig(steps=500, batch=16, learning_rate=4e-4),
        borders=StageConfig(steps=1500, batch=32, learning_rate=5e-4),
    )


def _quick() -> Config:
    return replace(
        _belief(),
        display=DisplayConfig(min_contrast=0.2, max_contrast=1.0),
        distortion=0.03,
        what=StageConfig(steps=1500, batch=12, learning_rate=6e-3),
        where=StageConfig(steps=1500, batch=32, learning_rate=8e-3),
        plain=StageConfig(steps=100, batch=12, learning_rate=8e-4),
        borders=StageConfig(steps=0),
    )


def _belief_uniform() -> Config:
    return replace(
        _belief(),
        sensor="uniform",
        start_from="belief",
        what=StageConfig(steps=0),
        plain=StageConfig(steps=0),
        borders=StageConfig(steps=0),
        where=StageConfig(steps=1500, batch=32, learning_rate=8e-3),
    )


def _retinotopic_mnist() -> Config:
    return RetinotopicConfig(
        placement=PlacementConfig(side=36),
        grid=LogPolarConfig(angles=64),
        scale_jitter=0.2,
        upright=0.6,
        later_gradients=False,
        greedy=StageConfig(steps=5000, batch=96, weight_decay=0.1),
        joint=StageConfig(steps=2000, batch=64, learning_rate=1.2e-3, weight_decay=0.1),
    )


def _retinotopic_fashion() -> Config:
    return RetinotopicConfig(
        data="fashion-mnist",
        grid=LogPolarConfig(angles=64, min_radius=1.5, max_radius=18, image_side=28),
        depth=2,
        invariant=False,
        flip=True,
        start_spread=4,
        greedy=StageConfig(steps=3000, batch=96, weight_decay=0.1),
        joint=StageConfig(steps=250, batch=64, learning_rate=3e-4),
    )


def _retinotopic_cifar10() -> Config:
    return RetinotopicConfig(
        data="cifar10",
        grid=LogPolarConfig(angles=64, min_radius=2, max_radius=20, image_side=32),
        fill="mean",
        widths=(32, 96, 256),
        depth=2,
        invariant=False,
        flip=True,
        start_spread=4,
        gaze_noise=1.0,
        greedy=StageConfig(steps=6000, batch=96, learning_rate=5e-3, weight_decay=0.1),
        joint=StageConfig(steps=300, batch=64, learning_rate=3e-4),
    )


def _retinotopic_cluttered() -> Config:
    return RetinotopicConfig(
        placement=PlacementConfig(side=100, translate=True, fragments=8),
        grid=LogPolarConfig(angles=64, radii=48, min_radius=2.5, max_radius=100),
        widths=(32, 96, 192),
        depth=2,
        invariant=False,
        periphery=True,
        scale_jitter=0.1,
        start_spread=60,
        position_weight=1.0,
        later_gradients=False,
        greedy=StageConfig(steps=8000, batch=96, weight_decay=0.1),
        joint=StageConfig(steps=4000, batch=64, learning_rate=1.5e-3, weight_decay=0.1),
    )


PRESETS = {
    "paper": _paper,
    "belief": _belief,
    "quick": _quick,
    "belief-uniform": _belief_uniform,
    "retinotopic-mnist": _retinotopic_mnist,
    "retinotopic-fashion": _retinotopic_fashion,
    "retinotopic-cifar10": _retinotopic_cifar10,
    "retinotopic-cluttered": _retinotopic_cluttered,
}


def preset(name: str) -> Config:
    """The config with this name."""
    if name.lower() not in PRESETS:
        raise FoveaError(f"There is no preset {name!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]()
