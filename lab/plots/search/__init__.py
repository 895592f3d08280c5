"""Pictures of a decoder's search, one for each round. Each is laid out once, and drawn as SVG or by Plotly."""
