"""Which sizes of target one look can see.

A target's size is the side of its frame: 28 pixels for an MNIST digit, whose ink spans 20. Its
relative size, in a look at some zoom, is log2(size / (zoom x the fovea's side)), in octaves. So an
MNIST digit has a relative size of 0 at zoom 1.
"""

VISIBLE = (-1.05, 0.3)
"""Both networks learn to see targets of these relative sizes. It is over an octave, so that every
size is seen at some whole power of two."""
TOLERATED = (-1.4, 0.65)
"""Beyond this they learn to see nothing, so that a stroke of a large digit is not a digit."""
COMFORTABLE = (-0.7, 0.2)
"""Within this, What's readings count in full."""
BEST = -0.4
"""The relative size for a second look: small enough for the fovea to hold the target's neighbours,
which tell a 0 from the o of a word."""
CLOSE = -0.05
"""The relative size for a second look that needs detail."""
SMALLEST_READ = -0.85
"""A smaller target is enlarged for its second look."""
