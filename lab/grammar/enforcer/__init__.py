"""lm-format-enforcer as a stage."""
