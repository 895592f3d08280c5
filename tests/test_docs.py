import doctest
import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from lab.cli import main
from lab.evaluation.experiment import read_experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# A text block straight after an example is what it prints. In that block, ... stands for any text.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n+```text\n(.*?)```)?", re.DOTALL)


def assert_prints(printed, shown):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"It prints:\n{printed}"


@pytest.mark.llama
@every_page
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        printed = capsys.readouterr().out
        if shown:
            assert_prints(printed, shown)
        assert not re.search(r"^ *print\(.*\)  # ", code, re.MULTILINE), "Show output in a text block."


@every_page
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def blocks(language):
    return [
        block
        for page in PAGES
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture
def users_files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("novel.txt").write_text("The ferry left at dawn. " * 100)
    Path("request.json").write_text('{"prompt": "One, two,"}')
    Path("response.json").write_text('{"content": " three"}')


@pytest.mark.parametrize(
    "line",
    re.findall(r"^sampling-lab ((?:generate|eval|replay|convert|check) .*)", "".join(blocks("sh")), re.M),
)
def test_commands_run(line, model, users_files):
    """tests/browser has the commands that serve, and tests/evaluation a real scheduler."""
    words = shlex.split(re.sub(r" --scheduler \S+", "", line))
    words = [str(model.path) if word.endswith(".gguf") else word for word in words]
    result = CliRunner().invoke(main, words + ["--max-tokens", "2"] * (words[0] == "eval"))
    assert (result.exit_code, bool(result.stdout)) == (0, True), result.output


def test_the_experiment_file_can_be_read(users_files):
    Path("study.toml").write_text(*(block for block in blocks("toml") if "novel.txt" in block))
    assert len(read_experiment("study.toml")["chains"]) == 4


def test_the_experiment_on_accuracy_draws_its_figure(users_files):
    Path("accuracy.toml").write_text(*(block for block in blocks("toml") if "accuracy.svg" in block))
    result = CliRunner().invoke(main, ["eval", "accuracy.toml", "--limit", "3"])
    assert result.exit_code == 0, result.output
    for figure in (Path("accuracy.svg"), ROOT / "docs" / "accuracy.svg"):
        texts = set(re.findall(r">([^<>]+)</text>", figure.read_text("utf-8")))
        assert {"Accuracy against Temperature", "temperature", "top-p 0.9", "min-p 0.1"} <= texts


def test_the_page_on_samplers_is_what_the_declarations_give():
    page = runpy.run_path(ROOT / "docs" / "write_samplers.py")["page"]()
    assert (ROOT / "docs" / "samplers.md").read_text(encoding="utf-8") == page, (
        "run python docs/write_samplers.py"
    )
