"""The page on which people choose between pairs of texts."""
