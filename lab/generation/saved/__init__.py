"""A run as a JSON file."""
