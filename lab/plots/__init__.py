"""Pure functions from results to charts and HTML."""
