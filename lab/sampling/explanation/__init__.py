"""What a step shows of itself: sentences, decision curves and the table of leading tokens."""
