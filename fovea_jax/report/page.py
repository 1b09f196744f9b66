"""The papers' figures as files, and one HTML page that holds them with a viewer of trials."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from fovea_jax.data.photos import as_bytes
from fovea_jax.evaluation.statistics import Row, Table
from fovea_jax.image import with_channels
from fovea_jax.models.model import Model
from fovea_jax.report.looks import Trial, record_trial, sensor_view, target_text
from fovea_jax.report.style import Plate
from fovea_jax.stimuli.base import Source
from fovea_jax.storage.files import replacing

VIEWER_TRIALS, VIEWER_SACCADES, CLASSES_SHOWN = 12, 4, 5


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _png(image: Any) -> str | None:
    if image is None:
        return None
    file = io.BytesIO()
    Image.fromarray(as_bytes(with_channels(np.clip(image, 0, 1), 3))).save(file, "PNG")
    return _address(file.getvalue(), "image/png")


def look_rows(model: Model, trial: Trial) -> Table:
    """A row for each look of a trial: the table behind its picture."""
    rows = []
    for look, decision in enumerate(trial.decisions):
        (x, y), best = trial.gazes[look].tolist(), decision.probabilities.argmax()
        rows.append(
            {"look": look, "x": x, "y": y, "target": target_text(model, trial.display)}
            | {"answer": model.classes[best], "confidence": float(decision.probabilities[best])}
        )
    return rows


def _viewed(model: Model, trial: Trial) -> Row:
    looks = [
        {
            "gaze": glimpse.gaze.tolist(),
            "fovea": _png(glimpse.fovea),
            "side": 0 if glimpse.fovea is None else len(glimpse.fovea),
            "seen": _png(sensor_view(model, glimpse, trial.size)),
            "classes": [
                [model.classes[i], float(decision.probabilities[i])]
                for i in np.argsort(-decision.probabilities)[:CLASSES_SHOWN]
            ],
            "stop": bool(decision.stop),
        }
        for glimpse, decision in zip(trial.glimpses, trial.decisions, strict=True)
    ]
    display = trial.display
    targets = display.positions[display.labels >= 0].tolist()
    shown = {"image": _png(display.image), "size": trial.size, "targets": targets}
    return shown | {"truth": target_text(model, display), "looks": looks}


def write_page(
    out: Path, plates: Sequence[Plate], model: Model, source: Source, *, name: str, note: str
) -> None:
    """Write `index.html` from plates already saved in `out`. `name` is the viewer's model's."""
    trials = [
        _viewed(model, record_trial(model, source, index=i, saccades=VIEWER_SACCADES, seed=0))
        for i in range(VIEWER_TRIALS)
    ]
    _write(out, plates, trials=trials, model=name, note=note)


def write_scores_page(
    out: Path, plates: Sequence[Plate], scores: Table, columns: Sequence[str]
) -> None:
    """The same page, with a table of models against people in place of the viewer."""
    _write(out, plates, scores=scores, columns=columns)


def _write(out: Path, plates: Sequence[Plate], **content: Any) -> None:
    kinds = {"png": "image/png", "csv": "text/csv"}
    figures = [
        {"name": plate.name, "caption": plate.caption}
        | {k: _address((out / f"{plate.name}.{k}").read_bytes(), t) for k, t in kinds.items()}
        for plate in plates
    ]
    text = (files("fovea_jax") / "assets/page.html").read_text(encoding="utf-8")
    page = jinja2.Template(text, autoescape=True)
    with replacing(out / "index.html") as scratch:
        html = page.render(figures=figures, **content)
        scratch.write_text(html, encoding="utf-8", errors="backslashreplace")
