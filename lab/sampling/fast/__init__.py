"""Quicker ways to what the samplers' definitions give. Tests hold each equal to the plain way."""
