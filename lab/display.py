"""The one way from a result to its charts and its HTML: `display.step_html(step)`.

`plots` imports the results that it draws, so they can't import it. This module stands for
`lab.plots.displays`, and imports that only when one of its functions is first used.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lab.plots.displays import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_"):  # tools probe every module for names such as __path__
            raise AttributeError(name)
        from lab.plots import displays

        return getattr(displays, name)
