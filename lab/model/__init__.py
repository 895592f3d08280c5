"""Models: what the lab needs of one, its prompts, and finding and running it."""
