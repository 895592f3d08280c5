"""A decoder in the workbench: its menu and card, and the search that Step and Run carry on."""
