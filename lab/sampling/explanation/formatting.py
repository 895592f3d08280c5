"""Numbers as a stage's sentences give them."""

from collections.abc import Mapping


def share(probability: float) -> str:
    """A percentage to three figures, however near it is to 0 or 100."""
    if 0.9995 <= probability < 1:
        return "over 99.9%"
    return f"{100 * probability:.3g}%"


def figure_texts(figures: Mapping[str, object], separator: str) -> list[str]:
    """The name and the value of each figure that a stage reported."""
    return [
        f"{name}{separator}{value:.4g}" if isinstance(value, float) else f"{name}{separator}{value}"
        for name, value in figures.items()
    ]
