"""The code of a notebook, which is all of it that a later release can break."""

import re

import nbformat


def code_of(path):
    """The code cells in order, and then the folded solutions."""
    cells = nbformat.read(path, as_version=4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    folded = "".join(cell.source for cell in cells if cell.source.startswith("<details>"))
    return code + re.findall(r"```python\n(.*?)```", folded, re.DOTALL)
