"""From whatever names a model to a GGUF file on disk: files, the hub, Ollama and conversion."""
