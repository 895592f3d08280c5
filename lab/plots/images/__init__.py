"""Charts as files. Matplotlib draws the images, because Plotly would need a browser."""
