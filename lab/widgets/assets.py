"""The styles that a page needs, and Plotly. Nothing comes from the network."""

from importlib import resources
from pathlib import Path

from lab.plots.markup import STYLESHEET

_HERE = Path(__file__).parent
# Of two rules that are equally specific, the one from the later folder wins.
_STYLE_FOLDERS = ("static", "workbench/static", "workbench/tabs/static", "comparison/static")


def stylesheet() -> str:
    """Every widget carries all the styles, so it doesn't matter which of them a notebook shows first."""
    paths = [STYLESHEET]
    for folder in _STYLE_FOLDERS:
        paths += sorted((_HERE / folder).glob("*.css"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def plotly_script() -> bytes:
    """The copy of plotly.js inside the plotly package."""
    return (resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes()
