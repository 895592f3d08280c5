"""The part of the site that runs in Pyodide. `app.py` is where it starts."""
