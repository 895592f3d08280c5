"""Many texts decoded together."""
