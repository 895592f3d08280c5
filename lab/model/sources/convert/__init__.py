"""Llama and GPT-2 checkpoints in safetensors, converted to GGUF without torch."""
