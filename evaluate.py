"""The same as `fovea evaluate`."""

import sys

from fovea_jax.cli import program

if __name__ == "__main__":
    program(["evaluate", *sys.argv[1:]])
