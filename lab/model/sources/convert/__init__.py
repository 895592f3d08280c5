"""Llama and GPT-2 checkpoints in safetensors, converted to GGUF without torch."""

from lab.errors import ModelError


class NotConvertible(ModelError):
    """The checkpoint is of a kind that the lab doesn't convert."""
