"""The same as `fovea train`."""

import sys

from fovea_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
