"""The presets of chat front ends, which have no sampler of their own, or several to choose from."""
