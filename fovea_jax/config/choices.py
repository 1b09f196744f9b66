"""The fixed lists from which flags and arguments choose."""

from typing import Literal, get_args

Precision = Literal["float32", "tensorfloat32", "bfloat16"]
Control = Literal["no-saccade", "random", "raster", "saliency", "no-memory", "oracle"]
ScanpathForm = Literal["csv", "pymovements", "pysaliency", "multimatch", "coco-search18"]
SCANPATH_FORMS = get_args(ScanpathForm)
CONTROLS = get_args(Control)
