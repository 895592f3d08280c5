"""GBNF as llama.cpp reads it: parser, token masks and the reasons for them."""
