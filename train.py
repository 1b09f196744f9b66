"""The same as `fovea train`."""

import sys

from fovea_jax.cli import program

if __name__ == "__main__":
    program(["train", *sys.argv[1:]])
