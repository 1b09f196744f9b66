"""The fixed lists from which flags and arguments choose."""

from typing import Literal, get_args

Precision = Literal["float32", "tensorfloat32", "bfloat16"]
Control = Literal["no-saccade", "random", "raster", "scan", "saliency", "no-memory", "oracle"]
ScanpathForm = Literal["csv", "pymovements", "pysaliency", "multimatch", "coco-search18"]
SCANPATH_FORMS = get_args(ScanpathForm)
CONTROLS = tuple(name for name in get_args(Control) if name != "scan")
"""Those that direct the gaze alone. A scan reads the whole picture; only some kinds have one."""
