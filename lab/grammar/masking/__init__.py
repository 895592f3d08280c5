"""Finding the tokens that fit a grammar, with work that is shared by every grammar over a vocabulary."""
