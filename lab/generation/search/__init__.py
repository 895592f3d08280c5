"""What runs a decoder: its hypotheses, the forward passes that they need, and the record of the search."""
