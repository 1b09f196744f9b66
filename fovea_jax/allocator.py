"""Keeping XLA's scratch memory from one call to the next, on a Linux CPU."""

import ctypes
import functools
import importlib.util
import os
import platform

# The options' numbers are those of glibc's malloc.h.
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8
SETTINGS = {
    M_TRIM_THRESHOLD: 1024 << 20,
    M_TOP_PAD: 64 << 20,
    M_MMAP_THRESHOLD: 512 << 20,
    M_ARENA_MAX: 1,  # No arena but the first can keep a block of over 64 MB.
}


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc keep freed memory for the whole process, unless the user has tuned it.

    Otherwise every jitted call faults in fresh pages, which can take as long as its arithmetic.
    For calls that need over 64 MB, this must come before the first use of JAX.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    # Asking JAX for its back end would be that first use.
    accelerated = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    accelerated &= os.environ.get("JAX_PLATFORMS") != "cpu"
    if platform.libc_ver()[0] == "glibc" and not (tuned or accelerated):
        for option, value in SETTINGS.items():
            ctypes.CDLL(None).mallopt(option, value)
