"""Numbers as a stage's sentences give them."""

import numpy as np


def share(probability: float) -> str:
    """A percentage to three figures, however near it is to 0 or 100."""
    if 0.9995 <= probability < 1:
        return "over 99.9%"
    return f"{100 * probability:.3g}%"


def figure_text(value: object) -> str:
    """The value of a figure that a stage reported."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
