"""What the columns of a table of fixations mean, from their names.

Names are written here as `column_key` gives them: in lower case, without spaces or punctuation.
To read another maker's export, add a `Layout`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fovea_jax.data.screen import Origin
from fovea_jax.data.tables import column_key
from fovea_jax.errors import FoveaError


class Eye(NamedTuple):
    """The columns that hold one eye's positions, or the average of both eyes'."""

    x: str
    y: str
    fixation: str | None = None
    """Numbers the fixations. If this is None, any usual name will do, and so will no column."""


class Layout(NamedTuple):
    """One kind of export."""

    name: str
    eyes: tuple[Eye, ...]
    """In order of preference."""
    origin: Origin = "top-left"
    fractions: bool = False
    samples: bool = False
    """Whether it has a row for each sample or video frame, and so several for a fixation."""
    within_picture: bool = False
    """Whether its maker has already allowed for the picture's place on the screen."""
    clock: tuple[str, float] | None = None
    """If it gives no durations: the column that times each sample, and its unit in ms."""
    sign: str | None = None
    """A column that tells it from another export with the same names for positions."""


def _pair(name: str, fixation: str | None = None) -> tuple[Eye]:
    """The one eye whose columns are `name` with x and with y in place of the star."""
    return (Eye(name.replace("*", "x"), name.replace("*", "y"), fixation),)


def _tobii(unit: str, *, fractions: bool = False, within_picture: bool = False) -> Layout:
    eyes = _pair(f"fixationpoint*{unit}")
    return Layout(TOBII, eyes, fractions=fractions, samples=True, within_picture=within_picture)


TOBII = "a Tobii data export"
PUPIL_CORE = Layout("a Pupil Core export", (), "bottom-left", fractions=True, samples=True)
NANOSECONDS = ("timestampns", 1e-6)
PLAIN_NAMES = (
    *("*px", "*pix", "*pixel", "*pixels", "*pos", "pos*", "*position", "position*"),
    *("*coord", "*coordinate", "fix*", "fixation*", "location*", "gaze*"),
)
LAYOUTS = (
    Layout("a table", _pair("*")),
    Layout("an EyeLink fixation report", _pair("currentfix*")),
    Layout(
        "an EyeLink sample report",
        _pair("rightgaze*", "rightfixindex") + _pair("leftgaze*", "leftfixindex"),
        samples=True,
        clock=("timestamp", 1.0),
    ),
    # Tobii's MCS is measured on the picture, and its DACS on the screen, both from the top left.
    Layout(
        "a Tobii metrics export",
        _pair("fixationpoint*", "eventindex"),
        fractions=True,
        samples=True,
    ),
    _tobii("mcspx", within_picture=True),
    _tobii("mcsnorm", fractions=True, within_picture=True),
    _tobii("dacspx"),
    _tobii("adcspx"),
    _tobii(""),
    PUPIL_CORE._replace(eyes=_pair("normpos*", "fixationid")),
    PUPIL_CORE._replace(eyes=_pair("normpos*", "id"), sign="duration"),
    PUPIL_CORE._replace(eyes=_pair("normpos*"), sign="duration"),
    Layout("a Pupil Cloud export", _pair("fixation*normalized"), fractions=True),
    Layout("a Pupil Cloud export", _pair("fixation*px")),
    Layout(
        "a Pupil Cloud gaze export",
        _pair("gazepositiononsurface*normalized", "fixationid"),
        fractions=True,
        samples=True,
        clock=NANOSECONDS,
    ),
    Layout(
        "a Pupil Cloud gaze export",
        _pair("gazepositioninreferenceimage*px", "fixationid"),
        samples=True,
        clock=NANOSECONDS,
    ),
    *(Layout("a table", _pair(name)) for name in PLAIN_NAMES),
)
GAZE_SAMPLES = ("rightgazex", "leftgazex", "averagegazex", "gazepointx", "gazexpx", "normposx")
"""How the names begin of makers' columns of gaze that is not yet divided into fixations."""
TOBII_BOX = (
    *("presentedmediapositionx", "presentedmediapositiony"),
    *("presentedmediawidth", "presentedmediaheight"),
)

_LABEL = "(id|name|label|code|number|num|no|nr|n|index|idx)?"
_FILE = "(file|filename|path|name|id)?"
NAMES = {
    "image": (
        *("image", "presentedmedianame", f"(image|img|picture|pic|photo){_FILE}"),
        *(f"(media|stimulus|stimuli|stim|scene){_FILE}", "presentedstimulusname"),
        "file(name|path)?",
    ),
    "subject": (
        f"(subject|subj|sub|sbj|participant|observer|obs|viewer|person|respondent){_LABEL}",
        f"(user|wearer|volunteer|patient|proband|pid|sid|pp|ppt|vp){_LABEL}",
    ),
    "recording": ("recordingsessionlabel", "datafile", f"(recording|session){_LABEL}"),
    "trial": (
        f"(trial|block|run|repetition|rep|condition|section|interval|toi){_LABEL}",
        *("ip(index|label)", "eye(used)?", "presentedstimulusname"),
    ),
    "task": ("task",),
    "fixation": (f"(fixation|fix){_LABEL}", "currentfixindex", "eyemovementtypeindex"),
    "duration": ("(fixation|fix|currentfix|gazeevent|eyemovementevent)?(duration|dur)(ms|msec)?",),
    "seconds": ("(fixation|fix)?(duration|dur)(s|sec|secs|seconds)",),
    "onset": ("(fixation|fix|currentfix)?(onset|start|starttime|time|timestamp)(ms|s)?",),
    "event": ("(eyemovement|gazeevent|event)?type", "event"),
}
"""For each role, patterns for the usual names of its column, in order of preference."""
SETTABLE = ("image", "x", "y", "subject", "trial", "task", "fixation", "duration")


class Columns(NamedTuple):
    """The key of the column that plays each role, if there is one."""

    layout: Layout
    image: str | None
    people: tuple[str, ...]
    """All that tell people or recordings apart. The first gives a subject's name."""
    trials: tuple[str, ...]
    """All that tell apart one person's viewings of one picture."""
    task: str | None
    duration: str | None
    duration_unit: float
    """In milliseconds."""
    onset: str | None
    event: str | None
    picture_box: tuple[str, ...]
    """Its left, top, width and height on the screen, or nothing."""

    @property
    def used(self) -> list[str]:
        """Every column that is read."""
        positions = [key for eye in self.layout.eyes for key in eye]
        single = self.image, self.task, self.duration, self.onset, self.event
        every = *positions, *single, *self.people, *self.trials, *self.picture_box
        return [key for key in every if key]


def chosen_keys(columns: Mapping[str, str] | Iterable[str] | None) -> dict[str, str]:
    """The user's own choice of columns, from a dictionary or from words like `subject=who`."""
    if isinstance(columns, str):
        columns = [columns]
    if not isinstance(columns, Mapping):
        columns = {role: name for role, _, name in (word.partition("=") for word in columns or ())}
    for role, name in columns.items():
        if role not in SETTABLE or not column_key(name):
            raise FoveaError(
                f"--columns takes ROLE=NAME, where ROLE is one of {', '.join(SETTABLE)}; "
                f"not {role}={name}."
            )
    if ("x" in columns) != ("y" in columns):
        raise FoveaError("--columns must name both x and y, or neither.")
    return {role: column_key(name) for role, name in columns.items()}


def find_layout(keys: set[str], chosen: Mapping[str, str]) -> Layout | None:
    """The first kind of export whose positions are among these columns, with the eyes it has."""
    layouts = LAYOUTS
    if "x" in chosen:
        pair = chosen["x"], chosen["y"]
        known = [layout for layout in LAYOUTS if layout.eyes[0][:2] == pair]
        layouts = (*known, Layout("a table", (Eye(*pair),)))
    for layout in layouts:
        eyes = tuple(eye for eye in layout.eyes if set(filter(None, eye)) <= keys)
        if eyes and (layout.sign is None or layout.sign in keys):
            return layout._replace(eyes=eyes)
    return None


def holds_gaze_samples(keys: set[str]) -> bool:
    """Whether these are the columns of a maker's export of samples."""
    return any(key.startswith(GAZE_SAMPLES) for key in keys)


def find_columns(keys: list[str], layout: Layout, chosen: Mapping[str, str]) -> Columns:
    """Give each role its column: the one that the user chose, or else one with a usual name."""
    free = [key for key in keys if key not in chosen.values()]

    def every(role: str) -> list[str]:
        usual = [key for pattern in NAMES[role] for key in free if re.fullmatch(pattern, key)]
        return list(dict.fromkeys([chosen[role], *usual] if role in chosen else usual))

    def first(role: str) -> str | None:
        return next(iter(every(role)), None)

    fixation = first("fixation")
    eyes = tuple(eye._replace(fixation=eye.fixation or fixation) for eye in layout.eyes)
    duration = first("duration") or first("seconds")
    in_seconds = duration is not None and re.fullmatch(NAMES["seconds"][0], duration)
    box = [key for start in TOBII_BOX for key in keys if key.startswith(start)]
    uses_box = layout.name == TOBII and not layout.within_picture and len(box) == len(TOBII_BOX)
    return Columns(
        layout=layout._replace(eyes=eyes),
        image=first("image"),
        people=(*every("subject"), *every("recording")),
        trials=tuple(key for key in every("trial") if key != first("image")),
        task=first("task"),
        duration=duration,
        duration_unit=1000.0 if in_seconds else 1.0,
        onset=layout.clock[0] if layout.clock and layout.clock[0] in keys else first("onset"),
        event=first("event"),
        picture_box=tuple(box) if uses_box else (),
    )
