"""Extending one text without making the model wait for each step's figures.

The next decode starts from a guess at the token. The stages still take every step, and a decode is thrown
away if they draw another token. So a guess can cost time, but can never change a text.
"""
