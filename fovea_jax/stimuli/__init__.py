"""Keys to displays and their ground truth."""
