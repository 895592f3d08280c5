"""One sampling step, as a pure function of logits, chain, history, state and seed."""
