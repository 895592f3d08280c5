"""The charts of an evaluation, as Plotly's JSON."""
