"""`python -m fovea_jax` is the `fovea` program."""

import sys

from fovea_jax.cli import main

sys.exit(main())
