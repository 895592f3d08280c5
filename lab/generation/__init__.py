"""Generating text: one run that keeps every step, or many texts at once."""
