"""A digest depends on what a user gave, and not on how the lab's own code is named or laid out."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import lab
from tests.released.model import ReleasedModel
from tests.released.study import evaluate_own

ROOT = Path(__file__).parents[2]
RENAMED = ["FrozenMap", "Declared", "Truncation", "Constraint", "Mirostat", "Explaining", "wants_context"]
RESUME = """
import sys, lab
from tests.released.model import ReleasedModel
from tests.released.study import evaluate_own
evaluate_own(model := ReleasedModel(), sys.argv[1])
print(lab.__file__, model.decodes, len(lab.Result.studies(sys.argv[1])))
"""


def test_a_store_resumes_after_the_code_is_moved_and_renamed(tmp_path):
    evaluate_own(ReleasedModel(), tmp_path / "study.db")
    package = shutil.copytree(ROOT / "lab", tmp_path / "lab", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "grammars", tmp_path / "grammars")
    shutil.copytree(ROOT / "tests" / "released", tmp_path / "tests" / "released")
    (package / "sampling" / "stage_errors.py").rename(package / "sampling" / "declaration" / "errors.py")
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8").replace("sampling.stage_errors", "sampling.declaration.errors")
        source = source.replace("class Stage(Declared, ", "class Mixin: ...\nclass Stage(Declared, Mixin, ")
        path.write_text(re.sub(rf'\b({"|".join(RENAMED)})\b(?!")', r"a_\1", source), "utf-8")

    resumed = subprocess.run(
        [sys.executable, "-c", RESUME, "study.db"], cwd=tmp_path, capture_output=True, text=True
    )
    assert resumed.stdout == f"{package / '__init__.py'} 0 1\n", resumed.stderr
    assert len(lab.Result.load(tmp_path / "study.db").samples) > 30
