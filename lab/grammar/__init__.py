"""Stages that hold a text to a language: GBNF grammars, JSON Schemas and regular expressions."""
