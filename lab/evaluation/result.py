"""What an evaluation found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from lab.evaluation.metrics import summarise
from lab.sampling.chain import Chain


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    samples: pd.DataFrame
    """A row for each text: chain, prompt, sample, text and its measures."""
    chains: Mapping[str, Chain]
    settings: Mapping[str, Any]
    """What it takes to run the evaluation again: model, device, seed, sizes and batch settings."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each chain."""
        return summarise(self.samples)

    def plot(self) -> Any:
        """A Plotly chart of perplexity, repetition and typicality, side by side."""
        from lab.plots.charts import as_figure
        from lab.plots.comparison import comparison_chart

        return as_figure(comparison_chart(self))

    def _repr_html_(self) -> str:
        from lab.plots.comparison import comparison_table
        from lab.plots.markup import standalone

        return standalone(comparison_table(self))

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"text/html": self._repr_html_(), "text/plain": repr(self)}, raw=True)
        display(self.plot())

    def __repr__(self) -> str:
        return self.summary.to_string(float_format=lambda value: f"{value:,.3f}")
