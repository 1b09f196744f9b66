"""Layers that any network may use. They know nothing of gaze or files."""
