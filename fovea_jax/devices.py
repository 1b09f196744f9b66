"""Spreading batches over every device, on one host or several."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fovea_jax.errors import FoveaError

WHOLE, SPLIT = PartitionSpec(), PartitionSpec("batch")


@functools.cache
def _mesh() -> Mesh:
    return jax.make_mesh((jax.device_count(),), ("batch",), axis_types=(AxisType.Auto,))


def on_cpu() -> bool:
    """A CPU wants work that fits its cache; an accelerator wants much of it at once."""
    return jax.default_backend() == "cpu"


def replicate[T](tree: T) -> T:
    """Put a pytree on every device once, rather than at each call that reads it."""
    if jax.device_count() == 1:
        return jax.device_put(tree)
    everywhere = NamedSharding(_mesh(), WHOLE)
    if jax.process_count() == 1:
        return jax.device_put(tree, everywhere)
    # `device_put` would send every array between the hosts, to compare them.
    return jax.make_array_from_process_local_data(everywhere, jax.tree.map(np.asarray, tree))


def local[T](tree: T) -> T:
    """A replicated pytree, as arrays that this process can use by itself."""
    return tree if jax.device_count() == 1 else jax.device_put(jax.device_get(tree))


def _placed[T](tree: T, layout: PartitionSpec) -> T:
    # Inside a user's `shard_map`, or under a mesh of theirs, the layout is theirs to choose.
    if jax.device_count() == 1 or not jax.sharding.get_abstract_mesh().empty:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(_mesh(), layout))


def split[T](tree: T) -> T:
    """Under `jit`, share the rows among the devices. They need not divide evenly."""
    return _placed(tree, SPLIT)


def gather[T](tree: T) -> T:
    """Under `jit`, give every device the whole of each array."""
    return _placed(tree, WHOLE)


def _varying_axes(leaf: Any) -> frozenset:
    return jax.typeof(leaf).manual_axis_type.varying if isinstance(leaf, jax.Array) else frozenset()


def varying_like[T](tree: T, inputs: Any) -> T:
    """Inside `shard_map`, mark a loop's first carry as differing between devices as `inputs` do.

    A scan refuses a carry that starts the same on every device, and then differs.
    """
    axes = frozenset().union(*map(_varying_axes, jax.tree.leaves(inputs)))

    def mark(leaf: Any) -> Any:
        return jax.lax.pcast(leaf, tuple(axes - _varying_axes(leaf)), to="varying")

    return jax.tree.map(mark, tree) if axes else tree


def on_each_device[T](function: Callable[[Any, Any], T], shared: Any, rows: Any) -> T:
    """Under `jit`, run `function(shared, own_rows)` on each device, with no waiting for another."""
    if jax.device_count() == 1:
        return function(shared, rows)
    # The check rejects any scan whose carry starts as a constant.
    each = jax.shard_map(
        function, mesh=_mesh(), in_specs=(WHOLE, SPLIT), out_specs=SPLIT, check_vma=False
    )
    return gather(each(shared, rows))


def writes_files() -> bool:
    """Whether this is the one process of its job that does."""
    return jax.process_index() == 0


def from_writer[T](tree: T) -> T:
    """Every process gets the writer's arrays, so hosts need not share a disk."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def bytes_from_writer(content: bytes) -> bytes:
    """The same for bytes, of a length that only the writer knows."""
    length = int(from_writer(np.int32(len(content))))
    own = np.frombuffer(content, np.uint8) if writes_files() else np.zeros(length, np.uint8)
    return np.asarray(from_writer(own), np.uint8).tobytes() if length else b""


def in_any_process(flag: bool) -> bool:
    """Every process gets the same answer."""
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.bool_(flag)).any())


@contextmanager
def failing_together() -> Iterator[None]:
    """If the block fails in one process, fail in all, so that none is left waiting for it."""
    try:
        yield
    except Exception:
        in_any_process(True)
        raise
    if in_any_process(False):
        raise FoveaError("Another process of this job failed. Its own message gives the cause.")
