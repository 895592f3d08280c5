"""The workbench: `events` change a `Session`, and `Views` turns it into the widget's traits."""
