"""Comparing chains over a set of prompts."""
