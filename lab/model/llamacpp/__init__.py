"""The llama.cpp back end. No other package imports llama_cpp."""
