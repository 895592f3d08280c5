"""How a workbench keeps the user's work: snapshots of it, undo and redo, and the autosave file."""
