"""Flax modules, which know nothing of gaze or files."""
