"""One fit loop, and each model's losses."""
