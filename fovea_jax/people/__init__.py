"""Scoring agents against people's recorded eye movements, and fitting them to those."""
