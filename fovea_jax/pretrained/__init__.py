"""Pretrained networks as Flax modules, read from Hugging Face or from a folder."""
