"""The chain that is used when none is given."""

from lab.samplers.temperature import Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP

DEFAULT_CHAIN = TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(0.8)
"""llama.cpp's defaults, in llama.cpp's order."""
