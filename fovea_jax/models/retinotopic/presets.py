"""The named configs. Each set of shipped weights comes from the preset of its name."""

from fovea_jax.config import LogPolarConfig, PlacementConfig, StageConfig
from fovea_jax.models.retinotopic.config import RetinotopicConfig


def _retinotopic_mnist() -> RetinotopicConfig:
    return RetinotopicConfig(
        placement=PlacementConfig(side=36),
        grid=LogPolarConfig(angles=64),
        scale_jitter=0.2,
        upright=0.6,
        later_gradients=False,
        greedy=StageConfig(steps=5000, batch=96, weight_decay=0.1),
        joint=StageConfig(steps=2000, batch=64, learning_rate=1.2e-3, weight_decay=0.1),
    )


def _retinotopic_fashion() -> RetinotopicConfig:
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


def _retinotopic_cifar10() -> RetinotopicConfig:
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


def _retinotopic_cluttered() -> RetinotopicConfig:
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
    "retinotopic-mnist": _retinotopic_mnist,
    "retinotopic-fashion": _retinotopic_fashion,
    "retinotopic-cifar10": _retinotopic_cifar10,
    "retinotopic-cluttered": _retinotopic_cluttered,
}
