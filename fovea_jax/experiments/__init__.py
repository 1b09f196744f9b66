"""Psychophysics, replayed fixations, and sweeps."""
