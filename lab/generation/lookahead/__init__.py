"""Extending one text without making each decode wait for a step's figures or a grammar's mask.

The next decode starts from a guess at the token. The stages still take every step, and the decode is thrown
away if they draw another token. So a guess can cost time, but can never change a text.
"""
