"""Stages that need a second forward pass: with another prompt, or through another model."""
