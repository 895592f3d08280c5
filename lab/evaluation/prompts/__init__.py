"""The prompts of an evaluation: bundled sets, users' files and human text."""
