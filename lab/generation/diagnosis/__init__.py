"""Why a text doesn't end: where it is stuck, and what keeps it from leaving."""
