"""GBNF as text: parsing it as llama.cpp does, into a checked syntax tree, and writing it."""
