"""The named configs, and what the same names meant in version 0.1.0."""

from dataclasses import replace

from fovea_jax.config import DisplayConfig, StageConfig
from fovea_jax.models.belief.config import BeliefConfig, MemoryConfig

SKIPPED = StageConfig(steps=0)


def _one_size() -> BeliefConfig:
    return BeliefConfig(
        display=DisplayConfig(min_contrast=0.1, max_contrast=1.0),
        what=StageConfig(steps=10_000, batch=16),
        where=StageConfig(steps=14_000, batch=48, learning_rate=5e-3),
        plain=StageConfig(steps=500, batch=16, learning_rate=4e-4),
        borders=StageConfig(steps=1500, batch=32, learning_rate=5e-4),
    )


def _belief() -> BeliefConfig:
    return replace(
        _one_size(),
        zoom=True,
        varied=StageConfig(steps=12_000, batch=12, learning_rate=3e-3),
        sheets=16_000,
        memory=MemoryConfig(support=1.0, bias=1.2, large_prior=0.06, crowding=0.15),
    )


def _quick() -> BeliefConfig:
    return replace(
        _belief(),
        display=DisplayConfig(min_contrast=0.2, max_contrast=1.0),
        distortion=0.03,
        what=StageConfig(steps=500, batch=12, learning_rate=6e-3),
        where=StageConfig(steps=500, batch=32, learning_rate=8e-3),
        plain=SKIPPED,
        borders=SKIPPED,
        varied=StageConfig(steps=900, batch=6, learning_rate=4e-3),
        sheets=1500,
    )


def _with_uniform_sensor(config: BeliefConfig, where: StageConfig) -> BeliefConfig:
    """It keeps the shipped What, and trains a Where of its own."""
    skipped = {"what": SKIPPED, "plain": SKIPPED, "borders": SKIPPED}
    return replace(config, sensor="uniform", start_from="belief", where=where, **skipped)


def _belief_uniform() -> BeliefConfig:
    return replace(
        _with_uniform_sensor(_belief(), StageConfig(steps=400, batch=32, learning_rate=8e-3)),
        varied=StageConfig(steps=800, batch=12, learning_rate=6e-3),
        varied_what=False,
        sheets=1500,
    )


PRESETS = {
    "belief": _belief,
    "quick": _quick,
    "belief-uniform": _belief_uniform,
}


def first_presets() -> list[tuple[str, BeliefConfig]]:
    """The presets of version 0.1.0, so that a run begun with one resumes by the same command."""
    where = StageConfig(steps=1500, batch=32, learning_rate=8e-3)
    quick = replace(
        _one_size(),
        display=DisplayConfig(min_contrast=0.2, max_contrast=1.0),
        distortion=0.03,
        what=StageConfig(steps=1500, batch=12, learning_rate=6e-3),
        where=where,
        plain=StageConfig(steps=100, batch=12, learning_rate=8e-4),
        borders=SKIPPED,
    )
    uniform = _with_uniform_sensor(_one_size(), where)
    return [("belief", _one_size()), ("quick", quick), ("belief-uniform", uniform)]
