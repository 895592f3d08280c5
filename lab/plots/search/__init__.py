"""Pictures of a decoder's search, one for each round. Each is drawn as SVG, or by Plotly."""
