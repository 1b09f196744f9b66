"""Images to scenes, and scenes to glimpses."""
