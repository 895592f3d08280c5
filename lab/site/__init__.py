"""The static site, on which the workbench and its model run in a browser."""
