"""The comparison widget, which runs `evaluate` from a form."""
