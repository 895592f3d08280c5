"""What a figure of a result needs: its chains' parameters, and the charts that were asked for."""
