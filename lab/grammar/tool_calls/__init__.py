"""Tool calls as each model writes them: the formats, a grammar for one, and reading the calls back."""
