import json
import sys

import pytest
from click.testing import CliRunner

import lab
from lab.cli import main


@pytest.fixture
def command(model):
    def run(*arguments, status=0):
        with_model = ["--model", str(model.path)] if arguments[0] in ("generate", "eval") else []
        result = CliRunner().invoke(main, [*map(str, arguments), *with_model], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_generate_gives_what_python_does(command, model):
    run = lab.generate(model, "Once upon a time", "Mirostat2(3)", max_tokens=8, seed=1)
    arguments = ("generate", "Once upon a time", "--chain", "mirostat2(3)", "--max-tokens", 8, "--seed", 1)
    assert command(*arguments).stdout == run.text + "\n"
    printed = json.loads(command(*arguments, "--json").stdout)
    assert (printed["tokens"], printed["stop_reason"]) == (run.tokens, "max_tokens")
    assert [step["mu"] for step in printed["steps"]] == run.to_frame()["mu"].tolist()


def test_generate_prints_the_text_before_an_error_and_no_control_codes(command):
    chain = r"""Grammar('root ::= "a\\x1Bb" "7"') | LogitBias({'7': -inf})"""
    result = command("generate", "Hi", "--chat", "--chain", chain, status=2)
    assert result.stdout == "a\\x1bb\n"
    assert result.stderr.startswith("Error: No token is left")


def test_eval(command, tmp_path):
    (tmp_path / "prompts.txt").write_text("The cat\nThe dog\n")
    chains = ("--chain", "wide (0.9) = TopP(p=0.9)", "--chain", "Mirostat2(tau=3)")
    arguments = ("eval", *chains, "--prompts", tmp_path / "prompts.txt", "--max-tokens", 6, "--samples", 2)
    summary = json.loads(command(*arguments, "--json").stdout)["summary"]
    assert [(row["chain"], row["texts"]) for row in summary] == [("wide (0.9)", 4), ("Mirostat2(3.0)", 4)]
    heading, first, *_ = command(*arguments, "--chart", tmp_path / "chart.html").stdout.splitlines()
    assert heading.split()[:4] == ["Chain", "Perplexity", "Repetition", "Typicality"]
    assert f"{summary[0]['perplexity']:.2f} ■" in first
    assert "Plotly.newPlot" in (tmp_path / "chart.html").read_text(encoding="utf-8")


def test_check(command, tmp_path):
    (tmp_path / "g.gbnf").write_text('root ::= "ab"\nspare ::= "c"\n')
    assert (
        command("check", tmp_path / "g.gbnf").stdout
        == "Warning: Line 2: spare is never used.\nThe grammar loads.\n"
    )
    assert "complete" in command("check", "json", "--text", "{}").stdout
    assert "unfinished" in command("check", "json", "--text", "{", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", ""], "The prompt is empty"),
        (["generate", "a", "--chain", "TopP(3)"], "from 0 to 1"),
        (["eval", "--chain", "a=Greedy", "--chain", "a=TopK(2)"], "Two chains are named a"),
        (["eval", "--chain", "Greedy", "--prompts", "absent.txt"], "There is no file"),
        (["eval", "--chain", "Greedy", "--chart", "absent/chart.html"], "There is no folder absent"),
        (["check", "~absent.gbnf"], "There is no file"),
        (["convert", "--plugin", "~absent.py"], "There is no plugin file"),
        (["download", "absent.gguf"], "There is no file or folder"),
    ],
)
def test_a_mistake_exits_2_with_one_message(command, arguments, message):
    result = command(*arguments, status=2)
    assert (result.stderr.startswith("Error: "), message in result.stderr, result.stdout) == (True, True, "")


def test_doctor_and_download(command, model):
    assert command("download", model.path).stdout.strip() == str(model.path)
    report = command("doctor").stdout
    assert all(part in report for part in ("llama-cpp-python", "Back end: ", "Models run on the", "Cache: "))


PLUGIN = """
from __future__ import annotations

import lab
from neighbour import COUNT


class Few(lab.Stage):
    count: int = COUNT

    def apply(self, candidates: lab.Candidates, context: lab.Context) -> lab.Candidates:
        return candidates.keep_top(self.count)
"""


def test_a_plugin_declares_stages(command, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "neighbour.py").write_text("COUNT = 1")
    (plugin := tmp_path / "my stages.py").write_text(PLUGIN)
    greedy = command("generate", "Once", "--max-tokens", 4, "--chain", "Greedy").stdout
    assert (
        command("generate", "Once", "--max-tokens", 4, "--chain", "few", "--plugin", plugin).stdout == greedy
    )
    assert "Few" in command("eval", "--chain", "Few(2)", "--max-tokens", 1, "--plugin", plugin).stdout
    for source, message in [("\n1 / 0", "failed at line 2: division by zero"), ("def (", "SyntaxError")]:
        plugin.write_text(source)
        assert message in command("convert", "--plugin", plugin, status=2).stderr
    assert "no plugin file" in command("convert", "--plugin", tmp_path, status=2).stderr


def test_convert(command):
    assert (
        command("convert", "--temp 2 --sampling-seq tk", "--from", "llama.cpp").stdout
        == "Temperature(2.0) | TopK(40)\n"
    )
    result = command("convert", "--from", "llama.cpp", "--to", "vllm")
    assert json.loads(result.stdout)["top_k"] == 40
    assert result.stderr.startswith("Warning: vLLM would run")


def test_check_shows_examples_and_finds_what_is_not_json(command, tmp_path):
    assert "strings tried are JSON" in command("check", "json", "--expect-json").stdout
    for rules in ('"\\"" [^"]* "\\""', "[0-9]+", '"[" ("1" ","?){0,3} "]"'):
        (path := tmp_path / "loose.gbnf").write_text(f"root ::= {rules}")
        assert "which is not JSON" in command("check", path, "--expect-json", status=1).stdout
    (path := tmp_path / "schema.json").write_text('{"enum": [1, true]}')
    assert command("check", path, "--examples", 0).stdout == "'1'\n'true'\n"
    assert lab.Grammar(command("check", path, "--gbnf").stdout).matches("true")


LOOP = '{"a": [' + "1, " * 12


@pytest.mark.parametrize(
    "response",
    [
        json.dumps({"content": LOOP, "tokens": []}, indent=2),
        "\ufeff" + json.dumps({"choices": [{"message": {"role": "assistant", "content": LOOP}}]}),
        "".join(f"data: {json.dumps({'choices': [{'delta': {'content': one}}]})}\r\n\r\n" for one in LOOP)
        + "data: [DONE]",
    ],
    ids=["completion", "chat", "stream"],
)
def test_replay(command, model, tmp_path, response):
    request = {
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Count"}]}],
        "temperature": 0,
    }
    (tmp_path / "in.json").write_text(json.dumps(request | {"grammar": lab.Grammar(file="json").source}))
    (tmp_path / "out.json").write_text(response, encoding="utf-8")
    arguments = ("replay", tmp_path / "in.json", tmp_path / "out.json", "--model", model.path)
    assert "a loop of the rule array" in command(*arguments).stdout
    printed = json.loads(command(*arguments, "--json").stdout)
    assert (printed["text"], printed["diagnosis"]["rule"]) == (LOOP, "array")
    (tmp_path / "out.json").write_text('{"content": "{]"}')
    assert "At token 2 our grammar differs" in command(*arguments).stdout
    for body, message in [
        ('{"error": 1}', "answered with an error"),
        ("[3]", "has no"),
        ("x", "neither JSON"),
    ]:
        (tmp_path / "out.json").write_text(body)
        assert message in command(*arguments, status=2).stderr


def test_an_experiment_its_overrides_and_its_report(command, tmp_path):
    (tmp_path / "book.txt").write_text(
        "The tide came in. It went out again, and the gulls followed it. " * 60
    )
    (tmp_path / "study.toml").write_text('store = "s.db"\nmax_tokens = 50\n[chains]\nplain = "Greedy()"')
    options = ("--max-tokens", 3, "--prompts", tmp_path / "book.txt", "--cut", 2, "--chain", "k=TopK(2)")
    printed = command("eval", tmp_path / "study.toml", *options, "--export", tmp_path / "t.md").stdout
    assert all(words in printed for words in ("human", "up to 3 tokens", "can't tell plain from k"))
    assert command("report", tmp_path / "s.db", "--export-texts", tmp_path / "t.csv").stdout == printed
    assert (tmp_path / "t.md").read_text(encoding="utf-8").startswith("| Chain")
    assert len((tmp_path / "t.csv").read_bytes().split(b"\r\n")) == 8
    assert "must end in" in command("eval", "--chain", "Greedy", "--export", "t.xls", status=2).stderr
