"""Models: finding, converting and running them. The only package that imports llama_cpp."""
