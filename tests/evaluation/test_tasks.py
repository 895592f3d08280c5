"""Stop strings, templates and shots, a prompt's other columns, and schemas."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lab
from lab import Chain, Chat, Greedy, TopK
from lab.cli import main
from lab.generation.batch.jobs import Job, Sample
from lab.model.protocol import Schedule
from lab.sampling.rng import derive_key
from tests.support.scripted import ScriptedModel
from tests.support.toy import ToyModel, ToySequences

CAPITALS = {"France": "Paris", "Spain": "Madrid", "Peru": "Lima", "Italy": "Rome", "Cuba": "Havana"}
TABLE = pd.DataFrame({"country": list(CAPITALS), "answer": list(CAPITALS.values())})
TEMPLATE = "Q: {country}\nA:"
CAT = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
no_warnings = pytest.mark.filterwarnings("error::UserWarning")


def running_on(template=TEMPLATE):
    more = f"\n\n{template.format(country='Chad')} Oslo"
    return ScriptedModel(
        {template.format(country=country): f" {city}{more}" for country, city in CAPITALS.items()}
    )


@no_warnings
@pytest.mark.parametrize("stop", ["Q:", "\n", ["nothing", "\n\nQ"]])
def test_a_text_is_marked_on_what_comes_before_its_stop_string(stop):
    prompts = lab.load_prompts(TABLE, template=TEMPLATE, shots=1)
    result = lab.evaluate(running_on(), Greedy(), prompts, stop=stop)
    assert result.summary[["accuracy", "reached_stop", "ended"]].to_numpy().tolist() == [[1, 1, 0]]
    assert result.samples["text"].str.strip().tolist() == ["Paris", "Madrid", "Lima", "Rome"]
    assert result.run(running_on(), 0).text == result.samples["text"][0]
    assert "A text stops at" in result.to_markdown()


@pytest.mark.parametrize(
    ("template", "shots", "cure"),
    [
        (TEMPLATE, 1, "Q:"),
        (TEMPLATE, 0, "Q:"),
        ("Question: {country}\nAnswer:", 1, "Question:"),
        ("{country} ->", 1, r"\\n"),
        ("The capital of {country} is", 1, r"\\n"),
    ],
)
def test_texts_that_run_on_get_a_warning(template, shots, cure):
    prompts = lab.load_prompts(TABLE, template=template, shots=shots, limit=4)
    with pytest.warns(
        UserWarning, match=f"4 texts of 4 ran on .* No stop string was given. Give stop='{cure}'"
    ):
        lab.evaluate(running_on(template), Greedy(), prompts)
    with pytest.warns(UserWarning, match="did not end them"):
        lab.evaluate(running_on(template), Greedy(), prompts, stop="\\n")


@no_warnings
def test_reasoning_and_dialogue_are_not_running_on():
    model = ScriptedModel({"1 + 1\nSteps:": " Add them.\nAnswer: 2", "Bob:": " Hi\nAnn: Bye\nBob: Bye"})
    asked = "Question: 2 + 2\nSteps: Add.\nAnswer: 4\n\nQuestion: 1 + 1\nSteps:"
    prompts = pd.DataFrame({"prompt": [asked, "Ann: Hi\nBob:"], "answer": [2, None]})
    result = lab.evaluate(model, Greedy(), prompts)
    assert result.summary["accuracy"].item() == 1
    assert "Accuracy is over only 1 of the prompts" in result.to_markdown()


@pytest.mark.parametrize("schedule", [Schedule(1), Schedule(4, overlap=True)], ids=str)
@pytest.mark.parametrize("stop", [["b"], ["é", "bc"], ["c", "abc", " a"]], ids=str)
def test_a_text_stops_where_generate_stops(schedule, stop):
    toy = ToyModel(end_logit=1.0)
    toy.schedule, chains = schedule, {"pure": Chain(), "few": TopK(9)}
    result = lab.evaluate(toy, chains, ["a", "xy"], max_tokens=12, samples=6, stop=stop)
    assert "stop" in set(result.samples["stop_reason"])
    assert toy.fed == 3 + (result.samples["length"] - 1).sum()  # nothing is decoded after a stop string
    for text in result.samples.itertuples():
        run = lab.generate(toy, text.prompt, chains[text.chain], max_tokens=12, seed=text.seed, stop=stop)
        assert (text.tokens, text.text, text.stop_reason) == (run.tokens, run.text, run.stop_reason)


def test_a_sample_that_went_past_its_stop_string_is_cut(toy):
    sample = Sample(toy, 0, Job(np.array([1]), Chain(), 0, 9, stop=("y", "bc")))
    for token in toy.tokenize("xabcy0"):
        sample.text.append(token, None)
    assert sample.finished() == ("xa", toy.tokenize("xabc"), "stop", None)


def test_stop_strings_are_part_of_a_stored_texts_key(tmp_path):
    model, prompts = (
        running_on(),
        lab.load_prompts(TABLE, template=TEMPLATE, limit=1).assign(continuation=" a\nb"),
    )

    def texts(stop):
        model.decodes = 0
        with warnings.catch_warnings(action="ignore"):
            return (
                lab.evaluate(model, Greedy(), prompts, stop=stop, store=tmp_path / "s.db")
                .samples["text"]
                .tolist()
            )

    assert texts(None) == [" Paris\n\nQ: Chad\nA: Oslo", " a\nb"]
    assert texts(["\n", "Q:"]) == [" Paris", " a"]
    assert (texts(["Q:", "\n"]), model.decodes) == ([" Paris", " a"], 0)


@no_warnings
def test_shots_are_rows_that_are_not_scored():
    prompts = lab.load_prompts(TABLE, template=TEMPLATE, shots=2, limit=2)
    assert prompts.to_dict("records") == [
        {
            "prompt": f"Q: Italy\nA: Rome\n\nQ: Cuba\nA: Havana\n\nQ: {country}\nA:",
            "answer": city,
            "country": country,
        }
        for country, city in [("France", "Paris"), ("Spain", "Madrid")]
    ]
    elsewhere = lab.load_prompts(TABLE[:2], template=TEMPLATE, shots=2, shots_from=TABLE[2:])
    assert elsewhere.equals(prompts)


def test_shots_drawn_at_random_do_not_depend_on_the_limit():
    scored = set()
    for seed in range(12):
        prompts = lab.load_prompts(TABLE, template=TEMPLATE, shots=2, seed=seed)
        shots = [country for country in CAPITALS if country not in set(prompts["country"])]
        assert len(shots) == 2
        assert all(f"{shot}\nA: {CAPITALS[shot]}" in prompt for shot in shots for prompt in prompts["prompt"])
        assert lab.load_prompts(TABLE, template=TEMPLATE, shots=2, seed=seed, limit=1).equals(prompts[:1])
        scored.add(tuple(prompts["country"]))
    assert len(scored) > 4


def test_a_copy_of_a_shot_is_not_scored():
    with pytest.warns(UserWarning, match="give their answers away: 1 row"):
        prompts = lab.load_prompts(pd.concat([TABLE[4:], TABLE]), prompt="country", shots=1)
    assert prompts["country"].tolist() == list(CAPITALS)[:4]
    assert prompts["prompt"].iloc[0] == "Cuba Havana\n\nFrance"


def test_in_a_chat_shots_are_earlier_turns():
    prompts = lab.load_prompts(TABLE.assign(system="Be brief"), template="{Country}?", shots=1, limit=1)
    turns = [("system", "Be brief"), ("user", "Cuba?"), ("assistant", "Havana"), ("user", "France?")]
    assert prompts["prompt"].tolist() == [Chat([{"role": role, "content": text} for role, text in turns])]


def test_a_prompt_ends_where_its_template_would_give_the_answer():
    rows = [{"q": q, "options": ["{x}", q * 2], "answer": [q.upper(), "z"]} for q in "ab"]
    prompts = lab.load_prompts(rows, template="{{{q}}} {options[0]} {options[1]}: {answer}.", shots=1)
    assert prompts["prompt"].tolist() == ["{b} {x} bb: B.\n\n{a} {x} aa:"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "{contry}"}, "Did you mean country"),
        ({"template": "{country.__class__}"}, "which is no column"),
        ({"template": "{country:>999999999}"}, "more or less than a name"),
        ({"template": '{country} as {"a": 1}'}, "write {{ or }}"),
        ({"template": "{country"}, "can't be read"),
        ({"template": "{{country}}"}, "names no column"),
        ({"template": "{answer} {country}"}, "another column before"),
        ({"template": "{country[0]}"}, "not a list with an item 0"),
        ({"template": TEMPLATE, "prompt": "country"}, "not both"),
        ({"template": TEMPLATE, "shots": 5}, "no row is left"),
        ({"template": TEMPLATE, "shots": 6}, "there are 5"),
        ({"template": TEMPLATE, "shots": -1}, "shots must be"),
        ({"template": TEMPLATE, "limit": 0}, "limit must be"),
        ({"template": TEMPLATE, "seed": 1}, "Say how many"),
    ],
)
def test_mistakes_in_a_task(options, message):
    with pytest.raises(lab.LabError, match=message):
        lab.load_prompts(TABLE, **options)


@no_warnings
def test_every_column_reaches_the_samples_and_a_metric(toy, tmp_path):
    rows = [
        {"id": "007", "question": "a", "gold": ["x", "y"], "Top Level": 2, "length": 99, "tags": {"k": [1]}},
        {
            "id": 8,
            "question": "b",
            "gold": "z",
            "Top Level": 3,
            "length": 98,
            "system": "c",
            "completion": "x",
        },
    ]
    (tmp_path / "p.json").write_text(json.dumps(rows))
    seen = []

    def level(row):
        seen.append((row.id, row.question, row.gold, row.given_length, row.tags, row.system, row.completion))
        return row.top_level * row["Top Level"] * row.length

    prompts = lab.load_prompts(tmp_path / "p.json", answer="gold")
    result = lab.evaluate(toy, Greedy(), prompts, max_tokens=1, metrics=[level], store=tmp_path / "s.db")
    assert seen[:2] == [
        ("007", "a", ["x", "y"], 99, {"k": [1]}, None, None),
        (8, "b", "z", 98, None, "c", "x"),
    ]
    columns = ["id", "prompt", "top level", "given_length", "length", "level"]
    assert result.samples[columns].to_numpy().tolist()[:2] == [
        ["007", "a", 2, 99, 1, 4],
        [8, "[c][b]:", 3, 98, 1, 9],
    ]
    assert lab.Result.load(tmp_path / "s.db").samples.equals(result.samples)
    for suffix, read in [("parquet", pd.read_parquet), ("csv", pd.read_csv)]:
        result.export(tmp_path / f"texts.{suffix}", samples=True)
        assert json.loads(read(tmp_path / f"texts.{suffix}")["answer"][0]) == ["x", "y"]


def test_a_changed_column_makes_no_new_text_and_no_stale_figure(toy, tmp_path):
    for weight in (1, 2):
        toy.decodes, metrics = 0, {"weight": lambda row: row.weight + 1}
        prompts = [{"prompt": "a", "weight": weight}]
        result = lab.evaluate(toy, Greedy(), prompts, max_tokens=1, metrics=metrics, store=tmp_path / "s.db")
        assert result.samples[["given_weight", "weight"]].to_numpy().tolist() == [[weight, weight + 1]]
    assert toy.decodes == 0


@pytest.mark.parametrize("name", ["valid", "reached_stop", "within_unique", "pass@2"])
def test_a_users_metric_keeps_a_name_that_a_measure_has_since_taken(toy, name):
    prompts = [{"prompt": prompt, "answer": "x", "schema": CAT} for prompt in "ab"]
    result = lab.evaluate(
        toy, Greedy(), prompts, max_tokens=1, samples=2, stop="y", metrics={name: lambda row: 3}
    )
    assert result.summary[name].item() == 3
    assert result.to_markdown(name).splitlines()[2] == "| Greedy() | 3 (3–3) |"


JSON_TEXTS = ['{"a": 1}\n', '{"a": "1"}', '{"a": 1} Hope that helps', '{"a": NaN}', "[]"]


@pytest.mark.parametrize("form", ["dict", "text", "file", "pydantic"])
def test_the_share_of_valid_texts(form, tmp_path):
    (tmp_path / "cat.json").write_text(json.dumps(CAT))
    cat = type("Cat", (), {"model_json_schema": staticmethod(lambda: CAT)})
    schema = {"dict": CAT, "text": json.dumps(CAT), "file": tmp_path / "cat.json", "pydantic": cat}[form]
    model = ScriptedModel({f"<{at}>": text for at, text in enumerate(JSON_TEXTS)})
    chains = {"free": Greedy(), "forced": lab.Grammar(regex=r'\{"a":7\}')}
    result = lab.evaluate(model, chains, [f"<{at}>" for at in range(5)], validate=schema)
    assert result.summary["valid"].tolist() == [0.2, 1]
    faults = result.samples.query("chain == 'free'")["why_invalid"].tolist()
    assert [fault.partition(":")[0] for fault in faults[1:]] == [
        "It breaks type at $.a",
        "Not JSON",
        "Not JSON",
        "It breaks type at $",
    ]
    assert result.compare().table.set_index("measure")["difference"]["valid"] == pytest.approx(-0.8)


@pytest.mark.parametrize(
    ("column", "validate", "valid"),
    [
        ("schema", None, [1, 0, np.nan]),
        ("schema", True, [1, 0, np.nan]),
        ("Shape", "shape", [1, 0, np.nan]),
        ("schema", {"type": "array"}, [1, 0, 1]),
        ("shape", {"type": "array"}, [1, 1, 1]),
    ],
)
def test_a_schema_may_come_with_each_prompt(column, validate, valid):
    prompts = pd.DataFrame({"prompt": ["a>", "b>", "c>"], column: [{"type": "array"}, json.dumps(CAT), None]})
    result = lab.evaluate(ScriptedModel({">": "[]"}), Greedy(), prompts, validate=validate)
    np.testing.assert_array_equal(result.samples["valid"], valid)


def test_a_column_named_schema_may_hold_something_else(toy):
    for cell, validate in [("CREATE TABLE cats", None), (CAT, False)]:
        result = lab.evaluate(
            toy, Greedy(), [{"prompt": "a", "schema": cell}], max_tokens=1, validate=validate
        )
        assert "valid" not in result.measures


def test_a_chain_runs_under_each_prompts_own_schema(toy, tmp_path):
    def evaluate(*constants):
        prompts = [{"prompt": "a", "schema": {"const": constant}} for constant in constants]
        chains = {"free": Greedy(), "forced": Greedy()}
        return lab.evaluate(toy, chains, prompts, max_tokens=20, constrain="forced", store=tmp_path / "s.db")

    result = evaluate(0, "x")
    assert result.summary["valid"].tolist() == [0, 1]
    assert list(map(json.loads, evaluate(0, "y").samples["text"][1::2])) == [0, "y"]
    reopened = lab.Result.load(tmp_path / "s.db", 1).run(toy, 3)
    assert (json.loads(reopened.text), any(step.forced for step in reopened.steps)) == ("x", False)


TREE = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "properties": {"size": {"multipleOf": 0.1}, "child": {"$ref": "#"}},
}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"format": "date"}, "2024-02-29", "2023-02-29"),
        ({"pattern": r"^\p{L}+$"}, "Zoë", "Zo3"),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"items": [{"type": "string"}]}, ["a", 1], [1, "a"]),
        ({"type": "json_schema", "json_schema": {"name": "cat", "schema": CAT}}, {"a": 1}, 42),
        (TREE, {"child": {"size": 0.3}}, {"child": {"size": 0.35}}),
    ],
)
def test_schemas_as_they_are_really_written(schema, valid, invalid):
    model = ScriptedModel({"a>": json.dumps(valid), "b>": json.dumps(invalid)})
    result = lab.evaluate(model, Greedy(), ["a>", "b>"], validate=schema)
    assert result.samples["valid"].tolist() == [True, False]


def test_a_schema_that_allows_anything_gets_a_warning(toy):
    with (
        pytest.warns(UserWarning, match="Did you mean required"),
        pytest.warns(UserWarning, match="any JSON"),
    ):
        lab.evaluate(toy, Greedy(), ["a"], max_tokens=1, validate={"requried": ["a"]})


def test_a_pattern_that_backtracks_costs_only_its_own_texts(monkeypatch):
    monkeypatch.setattr("lab.grammar.schema.validation.MAX_SECONDS", 0.05)
    model = ScriptedModel({"a>": f'"{"a" * 60}!"', "b>": '"aa"'})
    with pytest.warns(UserWarning, match="validate failed on .*takes over"):
        result = lab.evaluate(model, Greedy(), ["a>", "b>"], validate={"pattern": "^(a|aa)+$"})
    np.testing.assert_array_equal(result.samples["valid"], [np.nan, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stop": ""}, "none empty"),
        ({"stop": [1]}, "stop must be"),
        ({"validate": {"type": "cat"}}, "type can't be 'cat'"),
        ({"validate": {"prefixItems": [{"type": "cat"}]}}, "at #/prefixItems/0"),
        ({"validate": {"name": "cat", "inputSchema": CAT}}, "a tool's definition"),
        ({"validate": {"$ref": "other.json"}}, "nothing is fetched"),
        ({"validate": {"items": {"$ref": "#/$defs/cat"}}}, "leads to nothing"),
        ({"validate": {"pattern": "a{99999999999999999999}"}}, "too large"),
        ({"validate": {"patternProperties": {"(": {}}}}, "can't be read"),
        ({"validate": {"items": [{"$dynamicRef": "#a"}]}}, "not followed"),
        ({"validate": [1]}, "A schema is a JSON object"),
        ({"validate": "shape"}, "neither a file nor a column"),
        ({"validate": "cat.json"}, "no file"),
        ({"validate": True}, "no column named schema"),
        ({"validate": CAT, "metrics": {"valid": len}}, "a name of its own"),
        ({"prompts": [{"prompt": "a", "schema": "{oops"}]}, "Prompt 1: The schema is not JSON"),
        ({"constrain": True}, "Prompt 1 has no schema"),
        ({"constrain": "greedy", "validate": CAT}, "Did you mean Greedy"),
        ({"constrain": True, "validate": {"not": {}}}, "Prompt 1: .*not"),
        ({"group_metrics": [3]}, "the rows of one prompt's samples"),
    ],
)
def test_bad_settings_are_refused_before_any_work(toy, arguments, message):
    with pytest.raises(lab.LabError, match=message):
        lab.evaluate(toy, **{"chains": Greedy(), "prompts": ["a"]} | arguments)
    assert toy.decodes == 0


@pytest.mark.parametrize(
    ("words", "texts"),
    [
        (["e.toml"], 3),
        (["e.toml", "--limit", "2", "--stop", "Q:"], 2),
        (["--chain=Greedy", "--prompts=p.csv", r"--template=Q: {country}\nA:", "--shots=1", r"--stop=\n"], 4),
    ],
)
def test_a_task_in_an_experiment_file_and_in_the_command(words, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lab, "load", lambda **options: running_on())
    TABLE.to_csv("p.csv", index=False)
    Path("cat.json").write_text(json.dumps(CAT))
    Path("e.toml").write_text(
        'stop = ["\\n"]\nvalidate = "cat.json"\n[chains]\na = "Greedy"\n'
        '[prompts]\nfile = "p.csv"\ntemplate = "Q: {country}\\nA:"\nshots = 1\nlimit = 3'
    )
    done = CliRunner().invoke(main, ["eval", *words, "--json"], catch_exceptions=False)
    (summary,) = json.loads(done.stdout)["summary"]
    assert (summary["accuracy"], summary["texts"], "valid" in summary) == (1, texts, "e.toml" in words)


def test_the_bundled_task_brings_its_template_shots_and_stop():
    prompts = lab.load_prompts("quiz")
    assert (len(prompts), prompts["question"].nunique(), prompts["prompt"].iloc[0].count("Q: ")) == (
        200,
        200,
        5,
    )
    model = ScriptedModel({"France?\nA:": " Paris\n\nQ: And Spain?"})
    assert lab.evaluate(model, Greedy(), prompts[:1]).samples["text"].tolist() == [" Paris"]
    assert lab.load_prompts("quiz", prompt="question").attrs.get("stop") is None


def test_the_default_model_gets_about_half_of_the_bundled_task(model):
    result = lab.evaluate(model, Greedy(), lab.load_prompts("quiz", limit=36), max_tokens=8)
    assert 0.3 < result.summary["accuracy"].item() < 0.8


class WholeTextModel(ToyModel):
    """Its logits depend on every token, so a wrong cache shows."""

    def logits(self, tokens, prompt_length=None):
        return super().logits([derive_key(*map(int, tokens))])


@pytest.mark.parametrize("parallel", [1, 3, 50])
@pytest.mark.parametrize("schedule", [Schedule(1), Schedule(2, overlap=True)], ids=str)
@pytest.mark.parametrize("can_copy", [True, False])
def test_shots_are_decoded_once(parallel, schedule, can_copy, monkeypatch):
    toy, shots = WholeTextModel(end_logit=3.0), "x0" * 20
    toy.schedule = schedule
    if not can_copy:
        monkeypatch.setattr(ToySequences, "copy", lambda self, source, target, length: self.clear(target))
    prompts = [shots + ending for ending in ("a", "b1", "b12", "", "b1", "c")]
    result = lab.evaluate(toy, TopK(9), prompts, max_tokens=4, samples=2, parallel=parallel)
    assert (toy.fed - (result.samples["length"] - 1).sum() < 40 + 12) == can_copy
    for text in result.samples.itertuples():
        assert text.tokens == lab.generate(toy, text.prompt, TopK(9), max_tokens=4, seed=text.seed).tokens


@pytest.mark.llama
def test_texts_that_share_a_real_models_shots_are_scored_as_if_alone():
    model = lab.load("openai-community/gpt2", dtype="f32")
    result = lab.evaluate(model, TopK(20), lab.load_prompts("quiz", limit=4), max_tokens=3, parallel=3)
    for row, surprises in enumerate(result.surprises):
        assert result.run(model, row).to_frame()["surprise"].tolist() == pytest.approx(surprises, abs=0.05)
