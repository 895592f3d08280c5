"""The workbench: views that take their state as traits and send events back."""
