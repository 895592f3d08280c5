"""Print every requirement in pyproject.toml but llama-cpp-python, for an install that needs no compiler."""

import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    if not requirement.startswith(("llama-cpp-python", project["name"])):
        print(requirement)
