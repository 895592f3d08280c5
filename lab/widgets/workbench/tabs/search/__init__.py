"""The Search tab, in the workbench and in an exported page."""
