"""Sweeps, calibration, experiment files and exports."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lab
from lab import Chain, MinP, Mirostat2, Temperature, TopK, TopNSigma, TopP
from lab.cli.evaluation import evaluate as eval_command
from lab.plots.comparison import comparison_text
from lab.plots.result_charts import result_chart
from tests.support.toy import ToyModel

PROMPTS = [[token] for token in range(1, 13)]
HOSTILE = "=1+1 <b>$x$</b> | 50% & _a_ \\input{x} </script>"


def with_human_text(toy, chain):
    written = [
        lab.generate(toy, prompt, lab.AllowedTokens(range(1, 24)) | chain, max_tokens=20, seed=5).text
        for prompt in PROMPTS
    ]
    return pd.DataFrame({"prompt": PROMPTS, "continuation": written})


def test_a_sweep():
    swept = lab.sweep(TopP() | MinP() | Temperature(), {"min_p.p": [0.1]}, t=np.arange(1, 4) * 0.1)
    assert list(swept) == [f"TopP(0.95) | MinP(0.1) | Temperature({t})" for t in (0.1, 0.2, 0.3)]
    for grid, message in [
        ({"p": [1]}, r"'0\.p' \(TopP"),
        ({"q": [1]}, "It has TopP.p"),
        ({"0.p": 1}, "a list"),
        ({"0.p": []}, "makes 0"),
    ]:
        with pytest.raises(lab.ParameterError, match=message):
            lab.sweep(TopP() | MinP(), grid)


@pytest.mark.parametrize(
    ("chain", "parameter"),
    [(Temperature(), "t"), (TopP(), "p"), (TopK(), "k"), (MinP(), "p"), (TopNSigma(), "n")],
    ids=str,
)
def test_calibrating_to_a_cross_entropy(toy, chain, parameter):
    settings = {"max_tokens": 20, "progress": False}
    found = lab.calibrate(toy, chain, parameter, 2.5, PROMPTS, tolerance=0.1, **settings)
    assert found.cross_entropy == pytest.approx(2.5, abs=0.1)
    assert (
        lab.evaluate(toy, found.chain, PROMPTS, **settings).summary["cross_entropy"].item()
        == found.cross_entropy
    )


def test_a_sweep_of_a_stage_too_long_to_spell_out():
    swept = lab.sweep(lab.Grammar(regex="x" * 80), fast_forward=[True, False])
    assert [(name, chain[0].fast_forward) for name, chain in swept.items()] == [
        ("Grammar with fast_forward=True", True),
        ("Grammar with fast_forward=False", False),
    ]


def test_calibrating_to_human_text(toy):
    with pytest.raises(lab.ParameterError, match="no human continuations"):
        lab.calibrate(toy, TopP(), "p", "human", pd.DataFrame({"prompt": ["a"], "continuation": [None]}))
    found = lab.calibrate(
        toy, Temperature(), "t", "human", with_human_text(toy, Temperature(1)), max_tokens=20
    )
    assert found.cross_entropy == pytest.approx(found.target, abs=0.05)
    for target, message in [(9, "No p from 0 to 1 reaches 9.00 bits"), ("human", "no human continuations")]:
        with pytest.raises(lab.ParameterError, match=message):
            lab.calibrate(toy, TopP(), "p", target, PROMPTS, max_tokens=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('max_token = 3\n[chains]\na = "Greedy"', "Did you mean max_tokens"),
        ('[chains]\na = "Greedy"\nseed = 3', "Move it to the top"),
        ('[chains]\na = "Greedy"\njudge = "openai-community/gpt2"', "judge is a setting.*Move it"),
        ('[chains]\na = "Greedy"\njudge = { source = "gpt2" }', "judge is a setting.*Move it"),
        ('[chains]\na = "Greedy"\nmodel = { source = "gpt2" }', "model is a setting.*Move it"),
        ('[chains]\na = "Greedy"\nmax-tokens = 3', "max-tokens is a setting.*Move it"),
        ('[chains]\na = "Greedy"\ndate = 2025-03-31', "date is a setting.*Move it"),
        ("[chains]\na = Greedy", "not TOML.*line 2"),
        ('version = 2\n[chains]\na = "Greedy"', "version 1, not 2"),
        ('[prompts]\nchat = "false"\n[chains]\na = "Greedy"', "chat must be true or false"),
        ("samples = 2", r"needs a \[chains\] table"),
        ('[chains]\na = "TopP(2)"', r"In .*e\.toml: TopP: p must be"),
        ('[chains.a]\nchain = "TopP"\nsweep = [1]', "Write a ="),
        ('[chains]\ntop_p_0.9 = "TopP(0.9)"', 'full stop.*in quotes: "top_p_0.9"'),
        ('[chains.t_0.7_p_0.9]\nchain = "TopP(0.9)"', 'in quotes: "t_0.7_p_0.9"'),
        ('[chains]\nt_1 = "Greedy"\nt_1.5 = "Greedy"', 'in quotes: "t_1.5"'),
        ("seed =\xa01", "a no-break space"),
        ('[chains]\ntop p = "Greedy"', 'in quotes: "top p"'),
        ('prompts = "C:\\Users\\me\\p.csv"\n[chains]\na = "Greedy"', "line 1.*Windows path"),
        ('[chains]\na = "Greedy"\n[prompts]\nfile = "data\\p.csv"', "Windows path"),
        ('store = "runs\\new.db"\n[chains]\na = "Greedy"', "store is read as.*Windows path"),
        ("prompts = 'data\\p.csv'\n[chains]\na = 'Greedy'", "Windows path|no file"),
        ('[chains]\na = "Greedy"\nstop = "\\n"', "stop is a setting.*Move it"),
        ('[chains]\na = "Greedy"\nstop = ["Q:"]', "stop is a setting.*Move it"),
        ('[chains]\na = "Greedy"\n[prompts]\nstop = "Q:"', "Move it to the top"),
        ('shots = 2\n[chains]\na = "Greedy"', r"Move it under \[prompts\]"),
        ('max-tokens = 2\nmax_tokens = 3\n[chains]\na = "Greedy"', "sets max_tokens twice"),
    ],
)
def test_mistakes_in_an_experiment(toy, tmp_path, text, message):
    (tmp_path / "e.toml").write_text(text)
    with pytest.raises(lab.LabError, match=message):
        lab.run_experiment(tmp_path / "e.toml", model=toy)


def test_an_experiments_paths_start_at_its_file(toy, tmp_path):
    (tmp_path / "g.gbnf").write_text('root ::= "x"')
    (tmp_path / "book.txt").write_text("x y 0 1")
    text = """Store = "s.db"
        [prompts]
        cut = "book.txt"
        prompt-words = 2
        continuation_words = 2
        [chains]
        g = "Grammar(file='g.gbnf')" """
    (tmp_path / "e.toml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    lab.run_experiment(tmp_path / "e.toml", model=toy)
    assert lab.Result.load(tmp_path / "s.db").samples["text"].tolist() == ["x", " 0 1"]


@pytest.fixture(scope="module")
def result():
    toy = ToyModel()
    chains = {HOSTILE: Mirostat2(2), **lab.sweep(TopP(), p=[0.5, 0.9])}
    return lab.evaluate(
        toy, chains, with_human_text(toy, TopK(3)), max_tokens=20, metrics={"@size": lambda row: -row.length}
    )


@pytest.mark.parametrize("kind", ["intervals", "tradeoff", "position", "tuning"])
def test_charts(result, kind):
    assert "<b>$x$" not in json.dumps(result_chart(result, kind), allow_nan=False)
    assert result.plot(kind).data


def test_the_human_line_and_the_error_bars_are_the_tables(result):
    figure, figures = result.plot(), result.intervals.xs("perplexity", level="measure")
    assert figure.layout.shapes[0].x0 == figures["value"]["human"]
    assert list(figure.data[0].error_x.array) == (figures["high"] - figures["value"]).tolist()


def test_chains_that_differ_only_at_the_end_can_be_told_apart(toy):
    chains = lab.sweep(TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(), t=[0.5, 1])
    result = lab.evaluate(toy, chains, PROMPTS, max_tokens=3)
    assert all(name in comparison_text(result) for name in chains)
    assert list(result.plot().layout.yaxis.ticktext) == list(chains)
    assert [curve.name for curve in result.plot("position").data[1::2]] == list(chains)


def test_a_metric_that_is_at_most_zero_prints(toy):
    chains = {digit: lab.Grammar(regex=digit) for digit in "01"}
    result = lab.evaluate(toy, chains, PROMPTS, metrics={"cost": lambda row: -int(row.text)})
    assert "-1 to -1" in comparison_text(result)
    assert len(result.compare(["cost", "cost"]).table) == 1


def test_exports(result, tmp_path):
    for name in ("a.csv", "a.parquet", "a.md", "a.tex", "a.html"):
        result.export(tmp_path / name)
    result.export(tmp_path / "texts.csv", samples=True)
    result.export(tmp_path / "texts.parquet", samples=True)
    table = pd.read_parquet(tmp_path / "a.parquet")
    assert (table["chain"][0], table["zipf_low"][1]) == (
        HOSTILE,
        result.intervals["low"]["TopP(0.5)", "zipf"],
    )
    assert pd.read_parquet(tmp_path / "texts.parquet")["text"].tolist() == result.samples["text"].tolist()
    for name in ("a.csv", "texts.csv"):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))
        assert not [cell for row in rows for cell in row if re.match(r"[=+@]|-[^\d]", cell)]
    assert rows[1][rows[0].index("seed")] == str(result.samples["seed"][0])

    markdown, latex, page = (
        (tmp_path / f"a.{suffix}").read_text(encoding="utf-8") for suffix in ("md", "tex", "html")
    )
    assert (
        len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")})
        == 1
    )
    assert r"50\% \& \_a\_ \textbackslash{}input\{x\}" in latex
    assert all(fact in page for fact in (result.settings["model_sha256"], "Mirostat2(2.0)", "numpy", "NumPy"))
    assert not re.search(r"<b>\$x|<(script|link)[^>]* (src|href)=\"http", page)


def test_a_text_opens_as_the_run_that_drew_it(result, toy):
    opened, row = result.run(toy, 0), result.samples.iloc[0]
    drawn = lab.generate(toy, PROMPTS[0], Mirostat2(2), max_tokens=20, seed=row["seed"])
    assert opened.to_frame().equals(drawn.to_frame())
    assert result.run(toy, 3).steps[0].forced


def test_results_of_several_models_combine(result):
    other = ToyModel(end_logit=1.0)
    other.name = "other"
    both = lab.Result.combine([result, lab.evaluate(other, {"pure": Chain()}, PROMPTS, max_tokens=20)])
    assert both.summary.index[-2:].tolist() == ["other: pure", "toy: human"]
    assert both.summary["perplexity"]["toy: TopP(0.5)"] == result.summary["perplexity"]["TopP(0.5)"]
    assert len(both.compare("length", baseline="toy: TopP(0.5)").table) == len(both.summary) - 1
    with pytest.raises(lab.ParameterError, match="different prompts"):
        lab.Result.combine([result, lab.evaluate(other, Chain(), ["a"])])


def test_each_part_of_a_combined_result_keeps_its_own_model_and_settings(result, toy):
    other = ToyModel(end_logit=3.0)
    other.name = "other"
    short = lab.evaluate(other, TopK(9), with_human_text(toy, TopK(3)), max_tokens=3, samples=2, judge=toy)
    both = lab.Result.combine({"long": result, "short": short})
    caption = both.to_markdown().splitlines()[-1]
    assert re.match(r"long: toy .* 1 sample of up to 20 .* short: other .* 2 samples of up to 3 ", caption)
    assert "The judge is toy." in caption
    assert both.run(other, len(result.samples)).tokens == short.samples["tokens"][0]
    assert both.best_of_n()["best"].tolist() == [*result.best_of_n()["best"], *short.best_of_n()["best"]]


def test_the_caption_says_what_the_figures_leave_out(toy, tmp_path):
    prompts = pd.DataFrame({"prompt": ["a", "b", "c"], "continuation": [" x", " y", None]})
    judge = ToyModel()

    def interrupted(tokens):
        if judge.decodes == 2:
            raise KeyboardInterrupt
        return ToyModel.logits(judge, tokens)

    judge.logits = interrupted
    with pytest.raises(KeyboardInterrupt):
        lab.evaluate(toy, "Grammar('root ::= \"xx\"')", prompts, judge=judge, store=tmp_path / "s.db")
    caption = lab.Result.load(tmp_path / "s.db").to_markdown()
    assert "has scored only 1 of 5 texts" in caption
    assert "The human row has only 2 of the prompts" in caption


@pytest.mark.parametrize(
    ("measure", "best"), [("typicality", min), ("repetition_1", min), ("distinct_1", max)]
)
def test_the_best_setting_is_the_same_in_table_and_chart(result, measure, best):
    expected = pytest.approx(best(result.summary[measure][["TopP(0.5)", "TopP(0.9)"]]))
    assert result.best_of_n(measure)["best"].iloc[-1] == expected
    assert result.plot("tuning", measure).data[-1].y[-1] == expected


def test_a_chain_may_have_the_name_of_a_setting(toy, tmp_path):
    path = tmp_path / "e.toml"
    path.write_text('[chains]\njudge = "Greedy"\ndate = "TopK(2)"\nmodel = { chain = "TopK(3)" }')
    result = lab.run_experiment(path, model=toy, prompts=["a"], max_tokens=1, progress=False)
    assert list(result.chains) == ["judge", "date", "model"]


@pytest.mark.parametrize(
    ("file", "flags", "own"),
    [("", ["--judge", "j"], {}), ('judge = { source = "j", gpu_layers = 0 }', [], {"gpu_layers": 0})],
)
def test_the_commands_judge_shares_the_hardware_flags(monkeypatch, tmp_path, file, flags, own):
    loaded, path = [], tmp_path / "e.toml"
    monkeypatch.setattr(lab, "load", lambda **options: loaded.append(options) or ToyModel())
    path.write_text(f'{file}\nprompts = ["a"]\nmax_tokens = 1\n[chains]\na = "Greedy"')
    typed = ["--gpu-layers", "3", "--device", "1", "--threads", "2", "--context", "99", *flags]
    CliRunner().invoke(eval_command, [str(path), *typed], catch_exceptions=False)
    hardware = {"gpu_layers": 3, "devices": (1,), "threads": 2}
    assert loaded == [hardware | {"context": 99}, hardware | own | {"source": "j"}]
