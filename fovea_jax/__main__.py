"""`python -m fovea_jax` is the `fovea` program."""

from fovea_jax.cli import program

program()
