"""People as judges: blind pairs of texts, their votes, and each chain's strength."""
