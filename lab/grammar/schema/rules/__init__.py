"""GBNF for the values of one shape: a module for each type."""
