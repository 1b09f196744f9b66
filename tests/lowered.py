"""Programs as they are lowered for a GPU or a TPU, which a CPU can inspect and run."""

import math
import re

import jax
from jax.extend.mlir import ir

ACCELERATORS = ("cuda", "tpu")
MOST_LOOKUPS = 256  # Lists, such as of finds, may be indexed. A fovea's 784 pixels may not.
LEAST_SLICE = 8  # A gather of fewer values at each index counts as scalar.
INTERPOLATION = "map_coordinates|_sum_of_corners|_by_gathers"


def as_on(platform, function):
    """`function`, lowered for that platform, but then compiled and run here."""

    def run(*arguments):
        anywhere = [jax.export.DisabledSafetyCheck.platform()]
        export = jax.export.export(
            jax.jit(function), platforms=[platform], disabled_checks=anywhere
        )
        return jax.jit(export(*arguments).call)(*arguments)

    return run


def _operations(operation):
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield inner.operation
                yield from _operations(inner.operation)


def _shape(value):
    return ir.RankedTensorType(value.type).shape


def _numbers(attribute, name):
    """One list in a scatter's dimension numbers. An empty one is not printed."""
    found = re.search(rf"\b{name} = \[([\d, ]*)\]", str(attribute))
    return [int(number) for number in found[1].split(",")] if found else []


def _gather_fault(operation, batch):
    each = math.prod(operation.attributes["slice_sizes"])
    lookups = math.prod(_shape(operation.results[0])) // each
    if each < LEAST_SLICE and lookups > MOST_LOOKUPS * batch:
        return f"{lookups // batch} scalar gathers for each example"


def _scatter_fault(operation, batch):
    numbers, updates = (
        operation.attributes["scatter_dimension_numbers"],
        _shape(operation.operands[-1]),
    )
    each = math.prod(updates[axis] for axis in _numbers(numbers, "update_window_dims"))
    writes = math.prod(updates) // max(each, 1)
    window_axes = set(_numbers(numbers, "scatter_dims_to_operand_dims"))
    window_axes -= set(_numbers(numbers, "inserted_window_dims"))
    if writes > 1 and len(window_axes) > 1:
        return "a window is scattered for each example"
    if writes > MOST_LOOKUPS * batch:
        return f"{writes // batch} scattered writes for each example"


def _fault(operation, batch):
    if operation.name == "stablehlo.gather":
        return _gather_fault(operation, batch)
    if operation.name == "stablehlo.scatter":
        return _scatter_fault(operation, batch)
    if operation.name == "stablehlo.dot_general" and "stacked_for_cpu" in str(operation.location):
        return "a convolution in the form for a CPU"


def cpu_forms(traced, platform, *, batch):
    """What suits only a CPU in a traced program, once it is lowered for that platform."""
    module, faults = traced.lower(lowering_platforms=(platform,)).compiler_ir(), []
    for function in module.body.operations:
        for operation in _operations(function):
            if fault := _fault(operation, batch):
                place = f"{function.attributes['sym_name']} {operation.location}"
                # A GPU is meant to gather a sample's four neighbours: see `bilinear_by_products`.
                if not (platform == "cuda" and re.search(INTERPOLATION, place)):
                    faults.append(f"{fault}, in {place[:200]}")
    return faults
