"""Reading GBNF as llama.cpp does: from its source to a checked syntax tree."""
