"""The same as `fovea evaluate`."""

import sys

from fovea_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
