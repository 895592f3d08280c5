"""What can be said about a grammar: warnings, example strings, and the rules that are open."""
