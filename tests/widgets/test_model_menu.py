"""Switching the workbench to another model."""

import gc
import math
import weakref

import pytest

import lab
from lab.model import loading
from tests.support.caches import pull
from tests.support.events import open_tab, post, send, tab_content
from tests.support.toy import PIECES, ToyModel

OTHER = "ollama:other:latest None"


class OtherModel(ToyModel):
    """Each token has the id after the toy's, and there is no "yes"."""

    name, chat_template, end_tokens = "other", None, frozenset({1})
    pieces = [PIECES[-1], *(b"yes!" if piece == b"yes" else piece for piece in PIECES[:-1])]

    def token_bytes(self, token):
        return self.pieces[token]

    def tokenize(self, text):
        return [(token + 1) % len(PIECES) for token in super().tokenize(text)]


@pytest.fixture(autouse=True)
def loads(caches, monkeypatch):
    """The arguments of each call to `lab.load`."""
    calls = []

    def load(source, **options):
        calls.append((source, options))
        if "broken" in source:
            raise lab.ModelError("It doesn't fit in memory.")
        if (options.get("context") or 0) > 200:
            raise lab.ParameterError("context must be at most 200.")
        return OtherModel()

    for name in ("other", "broken"):
        pull(caches.ollama, f"library/{name}/latest", model=f"GGUF {name}".encode())
    monkeypatch.setattr(loading, "load", load)
    return calls


def notes(bench):
    return " ".join(bench._models["notes"])


def test_the_text_waits_with_its_model(bench, toy, loads):
    send(bench, "run")
    run, chain = bench.run, bench.chain
    post(bench, "model", key=OTHER)
    assert (bench._models["loading"], loads) == ("other:latest", [])
    send(bench, "advance")
    assert (bench.run.model.name, bench.run.tokens, bench.prompt, bench.chain) == ("other", [], "ab", chain)
    assert (bench._models["loading"], bench._models["chosen"], bench._errors) == ("", OTHER, {})
    assert [kept["text"] for kept in bench._models["kept"]] == ["toy stays in memory, with your text."]
    send(bench, "step")
    second = bench.run
    send(bench, "model", key="first")
    assert (bench.run is run, len(bench._tokens)) == (True, 8)
    send(bench, "model", key=OTHER)
    assert (bench.run is second, len(loads)) == (True, 1)


def test_a_model_is_let_go_once_its_work_is_discarded(bench):
    send(bench, "model", key=OTHER)
    assert bench._models["kept"] == []
    send(bench, "grammar", source="root ::= [a-c]+")
    send(bench, "run")
    send(bench, "run_both")
    for tab in bench._tabs:
        open_tab(bench, tab["name"])
    other = weakref.ref(bench.run.model)
    send(bench, "model", key="first")
    send(bench, "discard", key=OTHER)
    gc.collect()
    assert (other(), bench._models["kept"]) == (None, [])


def test_token_ids_keep_their_meaning_or_are_named(toy):
    a, yes = toy.id("a"), toy.id("yes")
    chain = lab.Chain(
        lab.Grammar(f"root ::= <[{a}]>+"),
        lab.LogitBias({a: 2, yes: -math.inf, "no": 1}),
        lab.Penalties(1.1, exempt=[a, "b"]),
        lab.AllowedTokens([a, yes]),
    )
    bench = lab.Workbench(toy, [a, a], chain)
    bench.show(pinned=[a, yes], tab="vocabulary")
    send(bench, "find", text="no", prompt=False)
    send(bench, "chain_b", text=f"LogitBias({{{a}: 5}})")
    send(bench, "model", key=OTHER)
    assert [stage.enabled for stage in bench.chain] == [False, True, True, False]
    assert list(bench.chain[1:3]) == [
        lab.LogitBias({a + 1: 2, "no": 1}),
        lab.Penalties(1.1, exempt=[a + 1, "b"]),
    ]
    assert (bench.prompt, bench._selection["pinned"], bench._errors) == ("aa", (a + 1,), {})
    assert tab_content(bench, "vocabulary")[0]["chips"][0]["id"] == toy.id("no") + 1
    open_tab(bench, "duel")
    assert tab_content(bench, "duel")["chain_b"] == str(lab.Chain(lab.LogitBias({a + 1: 5})))
    for part in (
        "rules name tokens by id",
        "“yes”, which is taken out",
        "AllowedTokens is switched off",
        "pinned",
        "In chain B: LogitBias names the same tokens by their new ids",
    ):
        assert part in notes(bench)
    send(bench, "model", key="first")
    assert bench.chain == chain


@pytest.mark.parametrize(
    ("prompt", "key", "message"),
    [
        ("ab", "ollama:broken:latest None", "broken:latest, so nothing changed. It doesn't fit in memory."),
        (lab.Chat("ab"), OTHER, "untick Chat"),
        ("ab", "/some/file.gguf", "no longer in the list"),
    ],
)
def test_a_failure_changes_nothing(bench, loads, prompt, key, message):
    bench.prompt = prompt
    send(bench, "run")
    before = bench.run, bench._tokens, bench._models
    send(bench, "model", key=key)
    assert message in bench._errors["model"]
    assert (bench.run, bench._tokens, bench._models) == before
    assert all(source.startswith("ollama:") for source, _ in loads)


def test_the_list_follows_the_disk(bench, caches, loads):
    pull(caches.ollama, "library/new/latest", model=b"GGUF new")
    send(bench, "models")
    assert [choice["name"] for choice in bench._models["choices"]] == [
        *("toy", "broken:latest", "new:latest", "other:latest")
    ]
    for file in (caches.ollama / "blobs").iterdir():
        file.unlink()
    send(bench, "model", key=OTHER)
    assert ("is gone" in bench._errors["model"], len(bench._models["choices"]), loads) == (True, 1, [])


def test_the_next_model_is_loaded_as_the_first_was(toy, loads):
    toy.load_options = {"gpu_layers": 0, "context": 500}
    bench = lab.Workbench(toy, "ab")
    send(bench, "model", key=OTHER)
    assert loads[-1][1] == {"dtype": None, "gpu_layers": 0, "context": None}
    assert notes(bench) == "other can't take a context of 500 tokens, and has 200."


def test_an_engine_s_button_says_what_it_could_not_take_from_the_model(bench):
    send(bench, "chain", edit="preset", name="vLLM")
    assert "not those of toy" in bench._chain_notes[0]
    send(bench, "chain", edit="preset", name="Greedy")
    assert bench._chain_notes == []


def test_a_change_of_model_is_undone_and_redone(bench, toy):
    send(bench, "run")
    bench.show(pinned="a")
    send(bench, "model", key=OTHER)
    send(bench, "undo")
    assert (bench.run.model, len(bench._tokens), bench._selection["pinned"]) == (toy, 8, (1,))
    assert (bench._models["chosen"], bench._models["kept"]) == ("first", [])
    send(bench, "redo")
    assert (bench._models["chosen"], bench._selection["pinned"]) == (OTHER, (2,))


def test_autosave_comes_back_on_the_model_that_was_chosen_with_the_other_s_text_waiting(toy, tmp_path):
    first = lab.Workbench(toy, "ab", max_tokens=3, autosave=tmp_path / "work.json")
    send(first, "run")
    text = first.run.tokens
    send(first, "model", key=OTHER)
    send(first, "step")
    bench = lab.Workbench(toy, "ab", max_tokens=3, autosave=tmp_path / "work.json")
    assert (bench.run.model.name, bench.run.tokens) == ("other", first.run.tokens)
    send(bench, "open_waiting", index=0)
    assert (bench.run.model, bench.run.tokens, len(bench._models["kept"])) == (toy, text, 1)
