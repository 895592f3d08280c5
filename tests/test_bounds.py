"""Versions of other packages that are known not to work can't be installed with the lab."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
BOUNDS = {needed.name: needed.specifier for needed in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("package", "broken", "working"),
    [
        ("ipykernel", "7.0.0", "6.29.0"),  # a widget that a thread changes raises LookupError
        ("ipykernel", "7.0.1", "7.1.0"),
        ("pandas", "2.2.1", "2.2.2"),  # these two need NumPy 1
        ("pyarrow", "15.0.2", "16.0.0"),
    ],
)
def test_a_broken_version_is_ruled_out(package, broken, working):
    assert broken not in BOUNDS[package]
    assert working in BOUNDS[package]
