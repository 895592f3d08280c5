"""What is measured of each text, and how it is pooled over a chain's texts."""
