"""Constrained decoding with GBNF grammars, JSON Schemas and regular expressions.

`stage.py` has the `Grammar` stage, and `matching/masks.py` computes its mask, with `masking/`.
"""
