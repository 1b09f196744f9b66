"""`fovea compare`."""

import logging
from collections.abc import Iterator
from pathlib import Path

from fovea_jax.cli.arguments import Compare
from fovea_jax.cli.common import table_layout
from fovea_jax.cli.console import print_table, progress_bars
from fovea_jax.data.recordings import Recordings, read_recordings
from fovea_jax.errors import FoveaError
from fovea_jax.models.model import Model
from fovea_jax.people.comparison import Comparison, at_viewing_distance, compare
from fovea_jax.people.predictions import predict_fixations
from fovea_jax.people.summaries import COLUMNS
from fovea_jax.report import people as draw
from fovea_jax.report.page import write_scores_page
from fovea_jax.report.style import Plate, plate_files
from fovea_jax.report.tables import write_csv
from fovea_jax.storage.models import load_model
from fovea_jax.storage.outputs import open_outputs

DEFAULT_MODEL = "human"
FILES = (
    *("scores.csv", "by-person.csv", "by-scene.csv", "index.html"),
    *plate_files("found", "saccades", "scanpaths-[0-9]*", "prediction-[0-9]*"),
)

logger = logging.getLogger("fovea_jax")


def _chosen(command: Compare, models: dict[str, Model]) -> Recordings:
    """The scenes and people to score."""
    recordings = read_recordings(
        command.recordings,
        pictures=command.pictures,
        targets=command.targets,
        bits=command.bits,
        **table_layout(command),
    )
    if command.held_out:
        folds = {getattr(model.config, "held_out", None) for model in models.values()} - {None}
        if len(folds) != 1:
            raise FoveaError("--held-out needs models whose training held out the same scenes.")
        recordings = recordings.split(*folds.pop())[1]  # pyright: ignore[reportOptionalIterable]
    for name, model in models.items():
        if (
            not command.held_out
            and Path(model.config.data).name == command.recordings.resolve().name
        ):
            logger.warning(
                "%s was fitted to data of this name. On scenes that it was fitted to, its scores "
                "are too high; --held-out keeps to any that its training left out.",
                name,
            )
    return recordings.of_subjects(command.subjects) if command.subjects else recordings


def _scene_plates(
    result: Comparison, models: dict[str, Model], recordings: Recordings, number: int
) -> Iterator[Plate]:
    scene = recordings.scenes[number]
    observers = sorted(result.scanpaths, key=lambda name: name != "people")
    paths = {name: own[number] for name in observers if (own := result.scanpaths[name])}
    paths = {name: own[: draw.MOST_PATHS] for name, own in paths.items() if own}
    table = [
        {"model": name, "path": index, "x": x, "y": y}
        for name, own in paths.items()
        for index, path in enumerate(own)
        for x, y in path.tolist()
    ]
    figure = draw.side_by_side_figure(recordings.picture(scene), paths, scene.box)
    caption = f"The first scanpaths on {scene.image}. Squares are their starts."
    yield Plate(f"scanpaths-{number + 1}", caption, figure, table)

    lengths = [len(path) for path in result.scanpaths["people"][number]]
    trial = max(range(len(lengths)), key=lambda n: min(lengths[n], draw.MOST_SACCADES + 1))
    for index, (name, model) in enumerate(models.items() if lengths[trial] > 1 else (), 1):
        prediction = predict_fixations(model, recordings, scene, trial, link=result.links[name])
        caption = (
            f"The maps of {name} before each saccade of subject "
            f"{scene.trials[trial].scanpath.subject}. Brightness is the root of the probability, "
            "and the cross is where the person looked next."
        )
        table = [{"x": x, "y": y} for x, y in prediction.gazes.tolist()]
        figure = draw.prediction_figure(prediction, scene.box)
        yield Plate(f"prediction-{number + 1}-{index}", caption, figure, table)


def _plates(
    result: Comparison, models: dict[str, Model], recordings: Recordings, scenes: int
) -> Iterator[Plate]:
    if result.found:
        caption = "The share of searches that reach the target, with 95% intervals over scenes."
        yield Plate("found", caption, draw.found_figure(result.found), result.found)
    caption = "The amplitudes and directions of saccades, with 95% intervals over scenes."
    yield Plate(
        "saccades", caption, draw.saccade_distribution_figure(result.saccades), result.saccades
    )
    for number in range(min(scenes, len(recordings.scenes))):
        yield from _scene_plates(result, models, recordings, number)


def run_compare(command: Compare) -> None:
    """Score, then write the tables, the figures and the page."""
    if command.draw < 0:
        raise FoveaError(f"--draw must be 0 or more scenes, not {command.draw}.")
    models = {
        name: at_viewing_distance(load_model(name), command.pixels_per_degree)
        for name in command.model or (DEFAULT_MODEL,)
    }
    others = {path.stem: path.expanduser() for path in command.scanpaths}
    if len(others) < len(command.scanpaths):
        raise FoveaError("Each file of --scanpaths names a row, so their names must differ.")
    recordings = _chosen(command, models)
    inputs = [*recordings.files, *others.values()]
    with (
        open_outputs(command.out, "compare", FILES, inputs=inputs) as outputs,
        outputs.adding(clear=True) as folder,
        progress_bars() as progress,
    ):
        result = compare(
            models,
            recordings,
            others=others,
            rollouts=command.rollouts,
            pixels_per_degree=command.pixels_per_degree,
            seed=command.seed,
            progress=progress,
        )
        write_csv(result.scores, folder / "scores.csv")
        write_csv(result.by_person, folder / "by-person.csv")
        write_csv(result.by_scene, folder / "by-scene.csv")
        plates = [plate.save(folder) for plate in _plates(result, models, recordings, command.draw)]
        write_scores_page(folder, plates, result.scores, COLUMNS)
    print_table([{name: row[name] for name in ("model", *COLUMNS)} for row in result.scores])
    print(f"Open {command.out / 'index.html'}. The tables, with intervals, are beside it.")
