"""The sensor that a belief config describes, and the places on which its Where answers."""

from fovea_jax.models.belief.config import BeliefConfig
from fovea_jax.models.belief.views import LogPolarView, SquareView, View
from fovea_jax.sensors import uniform
from fovea_jax.sensors.base import Sensor
from fovea_jax.sensors.retina import build_retina


def build_sensor(config: BeliefConfig) -> Sensor:
    """The retina, or its uniform control."""
    if config.sensor == "uniform":
        return uniform.UniformSensor(config.fovea, config.fill, config.zoom)
    return build_retina(config.retina, fovea=config.fovea, fill=config.fill, zooms=config.zoom)


def build_view(config: BeliefConfig) -> View:
    """The places on which that sensor's Where answers."""
    if config.sensor == "uniform":
        return SquareView(uniform.SIDE * 2 // 3, uniform.STRIDE * 3 / 2)
    return LogPolarView(config.retina, config.fovea)
