"""Saved models and run folders."""
