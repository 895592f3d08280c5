"""Matching text against a grammar, and the mask of the tokens that may come next."""
