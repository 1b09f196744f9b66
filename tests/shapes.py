"""The checker that jaxtyping applies to each of the package's functions in the tests.

It enforces the annotated shapes. NumPy's arrays and JAX's count alike, and
every other annotation is left to the static type checker.
"""

import functools
import inspect
import typing

import jax
import numpy as np
from jaxtyping import AbstractArray, Shaped


def _shape_type(annotation):
    """The annotation's jaxtyping form for any class of array, or None if it has none."""
    options = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Union else ()
    for option in options or [annotation]:
        if inspect.isclass(option) and issubclass(option, AbstractArray):
            return Shaped[typing.Any, option.dim_str]
    return None


def check(function):
    if function.__name__ == "__init__":
        return function  # `vmap` and `scan` stack a dataclass's fields.
    signature = inspect.signature(function)
    annotations = {name: each.annotation for name, each in signature.parameters.items()}
    annotations["return"] = signature.return_annotation
    wanted = {name: found for name, a in annotations.items() if (found := _shape_type(a))}

    @functools.wraps(function)
    def checked(*arguments, **options):
        result = function(*arguments, **options)
        values = signature.bind(*arguments, **options).arguments | {"return": result}
        for name, shape_type in wanted.items():
            value = values.get(name)
            if name in ("image", "patch") and getattr(value, "ndim", 0) == 2:
                value = value[..., None]  # `as_image` adds the channel.
            if isinstance(value, np.ndarray | jax.Array) and not isinstance(value, shape_type):
                raise TypeError(f"{name} is {value.dtype}{value.shape}, not {shape_type.__name__}")
        return result

    return checked if wanted else function
