"""The commands' arguments."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tyro.conf import Positional, UseAppendAction

from fovea_jax.config import Control, Precision, ScanpathForm


@dataclass(frozen=True)
class AnyCommand:
    """What every command takes."""

    plugin: UseAppendAction[tuple[Path, ...]] = field(default=(), kw_only=True)
    """A Python file of your own kinds, presets, parts and tasks. The flag may be repeated."""


@dataclass(frozen=True)
class Demo(AnyCommand):
    """Watch a shipped agent search for the shipped digits. Works offline."""

    out: Path = Path("results/demo")
    """The folder for the tables and figures."""
    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    trials: int = 128
    """For each contrast and eccentricity."""


@dataclass(frozen=True)
class Train(AnyCommand):
    """Train a model; run it again to resume. `fovea train PRESET --help` lists the settings."""

    out: Path
    """The run folder; by default runs/PRESET."""
    config: Path | None = None
    """A TOML file of changes to the preset. Dotted flags, such as --what.batch 64, win over it."""
    steps: int | None = None
    """The length of each stage."""


@dataclass(frozen=True)
class Evaluate(AnyCommand):
    """Measure a model's accuracy, with intervals, and draw the figures."""

    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    out: Path = Path("results/evaluation")
    """The folder for the tables and figures."""
    data: str | None = None
    """By default, what the model was trained on. `sample` is the shipped digits."""
    task: str | None = None
    """A task, or a plugin's stimulus, in place of the model's own displays."""
    backgrounds: str | None = None
    """Another folder of photographs than the model was trained on; all of it is used."""
    split: Literal["validation", "test", "all"] = "test"
    """`all` is for your own data that the model was not trained on."""
    trials: int | None = None
    """For each cell; by default 1,000, or a classifier's whole test set."""
    saccades: int | None = None
    """Score every count from 0 to this; by default 3, or a classifier's own number."""
    contrasts: tuple[float, ...] = ()
    """By default 0.7 0.5 0.3, or 1 for pasted pictures."""
    eccentricities: tuple[float, ...] = ()
    """In pixels; by default the paper's nine."""
    size: int | None = None
    """Search squares of this side, with the target anywhere, in place of the model's displays."""
    any_size: bool = False
    """Do not tell an agent that zooms how large the targets are."""
    targets: int = 1
    """With more than one, also score finding them all, and finding a cued one."""
    control: Control | None = None
    """Put a control in charge of the gaze."""
    confidence: float | None = None
    """An agent such as belief stops once the doubt that it could remove is below 1 - confidence."""
    fixed_only: bool = False
    """Skip the trials in which the agent stops by itself, or the picture is transformed."""
    pictures: int = 3
    """How many single trials to draw."""
    precision: Precision | None = None
    """Of matrix products on a GPU or TPU; by default the model's own."""
    seed: int = 0


@dataclass(frozen=True)
class Search(AnyCommand):
    """Search pictures, and write one row for each."""

    inputs: Positional[tuple[Path, ...]]
    """Picture files, folders of them, or .npy and .npz stacks."""
    model: str | None = None
    """A run folder, a .safetensors file, or a shipped name: by default belief, or photo with
    --example."""
    example: UseAppendAction[tuple[Path, ...]] = ()
    """A picture of what to seek, a folder of them, or PICTURE@left,top,right,bottom for a box in
    one. Its stem is the label. Repeat the flag to seek several things."""
    out: Path = Path("results/search.csv")
    saccades: int | None = None
    """Make exactly this many, and force an answer. By default the agent stops by itself."""
    cue: str | None = None
    """Seek only this class."""
    all: bool = False
    """Write a row for every target found."""
    target_size: tuple[float, ...] = ()
    """The targets' size in pixels, or the least and the greatest. MNIST's is 28."""
    control: Control | None = None
    """Put a control in charge of the gaze."""
    confidence: float | None = None
    """An agent such as belief stops once the doubt that it could remove is below 1 - confidence."""
    draw: Path | None = None
    """A folder in which to draw each picture's scanpath."""
    animate: bool = False
    """Draw them as GIF animations."""
    scanpaths: Path | None = None
    """Also write every fixation to this file, or for multimatch this folder."""
    scanpath_form: ScanpathForm = "csv"
    detections: Path | None = None
    """Also write the boxes to this .json file, as COCO detections."""
    annotations: Path | None = None
    """A COCO file that lists the pictures. The detections then use its numbers."""
    bits: int | None = None
    """The depth of data that a camera stored unscaled in 16 bits, such as 12."""
    precision: Precision | None = None
    """Of matrix products on a GPU or TPU; by default the model's own."""
    seed: int = 0


@dataclass(frozen=True)
class Figures(AnyCommand):
    """Redraw the papers' figures from the shipped weights, with an HTML page. Works offline."""

    out: Path = Path("results/figures")
    """The folder for the figures, their tables and index.html."""
    data: Literal["sample", "mnist"] = "sample"
    """Whose test digits to use. `sample` is the shipped ones."""
    trials: int = 256
    """For each contrast and eccentricity."""
    model: str = "belief"
    """The model whose trials the page's viewer steps through, on its own kind of data."""


@dataclass(frozen=True)
class Sweep(AnyCommand):
    """Train and score a preset for each value of some settings; run it again to resume."""

    out: Path
    """The folder for the runs, sweep.csv and the plot."""
    vary: tuple[str, ...] = ()
    """Settings and their values, such as retina.azimuths=12,24 where_widths=100x100,500x500."""
    separately: bool = False
    """Vary one setting at a time, rather than every combination."""
    seeds: int = 1
    """How many, counting from the config's seed."""
    model: str | None = None
    """Score this trained model, in place of training a preset."""
    config: Path | None = None
    """A TOML file of changes. Dotted flags, such as --where.steps 500, win over it."""
    steps: int | None = None
    """The length of each stage."""
    trials: int = 2000
    """For each cell and seed."""
    after: int | None = None
    """Force the answer after this many saccades. By default the agent stops by itself."""
    split: Literal["validation", "test"] = "validation"
    """A sweep chooses settings, so it keeps off the test data."""


@dataclass(frozen=True, kw_only=True)
class Lesions(AnyCommand):
    """Damage to the visual field. Radii are in degrees, if their size is known; or in pixels."""

    scotoma: float | None = None
    """The radius of a central blind spot."""
    tunnel: float | None = None
    """The radius beyond which nothing is seen."""
    hemianopia: Literal["left", "right"] | None = None
    """The blind side."""


@dataclass(frozen=True)
class Psychophysics(Lesions):
    """Run a model as a subject: trial tables, thresholds, saccade statistics and their plots."""

    model: str | None = None
    """A run folder, a .safetensors file, or a shipped name; by default belief, or the task's."""
    out: Path = Path("results/psychophysics")
    """The folder for the tables and figures."""
    data: str | None = None
    """By default, what the model was trained on. `sample` is the shipped digits."""
    task: str | None = None
    """gabor, feature, conjunction, t-among-l, or one that a plugin has registered."""
    vary: tuple[str, ...] = ()
    """Factors of the displays and their levels, such as set_size=2,4,8 spacing=20,28."""
    trials: int = 200
    """For each cell."""
    contrasts: tuple[float, ...] = ()
    """By default seven, from 0.05 to 1."""
    mixing: Literal["opaque", "transparent"] | None = None
    """By default, whichever makes the target vanish at contrast 0: transparent for ink."""
    eccentricities: tuple[float, ...] = ()
    """By default the paper's nine."""
    saccades: int | None = None
    """Force the answer after this many. By default the agent stops by itself."""
    pixels_per_degree: float | None = None
    """With it, lengths are in degrees, except in fixations.csv. The task gabor always has one."""
    control: Control | None = None
    """Put a control, such as random, in charge of the gaze."""
    confidence: float | None = None
    """The subject stops once it is this sure."""
    error_rate: float | None = None
    """For ideal, elm and map: fit the confidence to this. By default, to people's errors."""
    visibility: str | None = None
    """Their senses: a .csv of eccentricity,threshold, or a model to measure and compare with."""
    motor_noise: float | None = None
    """The deviation of a saccade's landing, as a share of its amplitude."""
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class RecordedFixations(AnyCommand):
    """How a table of fixations is laid out."""

    image: str | None = None
    """The one picture that was shown, if the table names none."""
    columns: tuple[str, ...] = ()
    """ROLE=NAME for each column that is not recognised, as in subject=who image=slide."""
    origin: Literal["top-left", "bottom-left", "centre", "centre-up"] | None = None
    """Where (0, 0) is. y runs up from bottom-left and centre-up. By default, the maker's own."""
    fractions: bool = False
    """Positions are fractions of the width and height."""
    screen: tuple[float, float] | None = None
    """The screen's width and height, if positions were measured on it."""
    shown: Literal["fitted", "unscaled", "stretched"] | None = None
    """How each picture was centred on that screen."""
    picture_box: tuple[float, float, float, float] | None = None
    """Or the picture's left, top, width and height on the screen, in its pixels."""
    bits: int | None = None
    """The depth of data that a camera stored unscaled in 16 bits, such as 12."""


@dataclass(frozen=True)
class Replay(RecordedFixations):
    """Lead a model along recorded fixations, and score them under its gaze policy."""

    scanpaths: Positional[Path]
    """A table of image,x,y, an EyeLink, Tobii or Pupil Labs export, or COCO-Search18's JSON."""
    pictures: Path = Path()
    """The folder that the image names are relative to."""
    model: str = "belief"
    """A run folder, a .safetensors file, or a shipped name."""
    out: Path = Path("results/replay")
    """The folder for replayed.csv and fit.csv."""
    temperature: float | None = None
    """Of the policy's map. By default it is fitted."""
    lapse: float | None = None
    """The share of fixations that fall anywhere. By default it is fitted."""
    spread: float | None = None
    """The scatter about each place in the map, in pixels. By default it is fitted."""
    seed: int = 0


@dataclass(frozen=True)
class Compare(RecordedFixations):
    """Score models against people's recorded searches or free viewing, beside the baselines."""

    recordings: Positional[Path]
    """A folder in the ViSioNS layout; or COCO-Search18's JSON or a table, or a folder of them."""
    model: UseAppendAction[tuple[str, ...]] = ()
    """A run folder, a .safetensors file, or a shipped name; by default human. It may repeat."""
    out: Path = Path("results/compare")
    """The folder for the tables, the figures and index.html."""
    pictures: Path | None = None
    """The folder that the image names are relative to; by default that of the recordings."""
    targets: Path | None = None
    """A folder of pictures of what was sought, named after the tasks or the scenes."""
    scanpaths: UseAppendAction[tuple[Path, ...]] = ()
    """Also score the scanpaths in this file, from a model that ran elsewhere."""
    held_out: bool = False
    """Score only the scenes that the model's training held out."""
    subjects: tuple[str, ...] = ()
    """Score only these people."""
    pixels_per_degree: float | None = None
    """Of the pictures as people saw them. By default, the longer side is 32 degrees."""
    rollouts: int | None = None
    """A model's own scanpaths in each scene; by default 32 if it samples them, or else 1."""
    draw: int = 2
    """How many scenes to draw."""
    seed: int = 0


@dataclass(frozen=True)
class Foveate(Lesions):
    """Show a picture as an eye resolves it, at one gaze or along a scanpath."""

    picture: Positional[Path]
    gaze: UseAppendAction[tuple[tuple[float, float], ...]] = ()
    """x and y in pixels; by default the centre. Repeat the flag for an animation."""
    scanpath: Path | None = None
    """A table of image,x,y, whose first scanpath on this picture gives the gazes."""
    out: Path = Path("results/foveated.png")
    """A picture file; for several gazes, a .gif."""
    pixels_per_degree: float | None = None
    """By default, the longer side is 32 degrees. With it, lesions' radii are in degrees."""
    half_resolution: float = 2.3
    """The eccentricity, in degrees, at which acuity has halved. Less makes a stronger blur."""
    bits: int | None = None
    """The depth of data that a camera stored unscaled in 16 bits, such as 12."""


Command = (
    Demo | Train | Evaluate | Search | Figures | Sweep | Psychophysics | Replay | Compare | Foveate
)
