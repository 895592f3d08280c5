"""Decoders: ways to choose a whole text, where a chain alone draws one token after another."""
