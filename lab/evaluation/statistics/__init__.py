"""Confidence intervals, paired differences and curves."""
