"""The comparison widget shows what its form asks for, or says that it doesn't."""

import base64
import io
from contextlib import contextmanager

import pandas as pd
import pytest

import lab
from lab.evaluation import progress
from tests.support.events import post, send
from tests.support.toy import ToyModel

PROMPTS = [[token] for token in range(1, 7)]


class Watched(ToyModel):
    """Presses Stop after some decodes, and counts the batches that it holds."""

    stop_after, comparison, open_batches = None, None, 0

    def logits(self, tokens, prompt_length=None):
        if self.decodes == self.stop_after:
            post(self.comparison, "stop")
        return super().logits(tokens)

    @contextmanager
    def sequences(self, slots, length):
        self.open_batches += 1
        try:
            with super().sequences(slots, length) as sequences:
                yield sequences
        finally:
            self.open_batches -= 1


@pytest.fixture
def watched():
    return Watched()


@pytest.fixture
def comparison(watched, no_thread):
    chains = {"greedy": "Greedy", "nucleus": "TopP(0.9)"}
    watched.comparison = lab.Comparison(
        lab.Workbench(watched, "a"), chains, PROMPTS, max_tokens=10, parallel=8
    )
    watched.decodes = 0
    yield watched.comparison
    watched.comparison.close()
    assert watched.open_batches == 0


def edit(comparison, text, index=1, name="nucleus"):
    send(comparison, "edit", index=index, name=name, text=text)


def errors(comparison):
    return "\n".join(filter(None, comparison._errors.values()))


@pytest.mark.parametrize("stops", [[5], [50], [90], [20, 50, 100]])
def test_after_stop_no_token_is_made_again(comparison, watched, stops, monkeypatch):
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0)
    shown = []
    comparison.observe(lambda change: shown.append(change.new["done"]), "_status")
    for watched.stop_after in [*stops, None]:
        send(comparison, "run")
    whole = lab.evaluate(
        plain := ToyModel(), comparison.chains, PROMPTS, max_tokens=10, parallel=8, progress=False
    )
    assert comparison.result.samples["tokens"].equals(whole.samples["tokens"])
    assert (watched.decodes, shown) == (plain.decodes, sorted(shown))
    assert (comparison._status["stopped"], comparison._outdated, watched.open_batches) == (False, "", 0)


def test_stop_says_what_is_finished(comparison, watched):
    watched.stop_after = 85
    send(comparison, "run")
    assert comparison._status["note"].startswith(
        "Stopped at 77%, with 8 of 12 texts finished (greedy: 4, nucleus: 4)"
    )


def test_a_stopped_batch_is_not_used_for_other_settings(comparison, watched):
    watched.stop_after = 20
    send(comparison, "run")
    edit(comparison, "TopK(3)")
    send(comparison, "run")
    whole = lab.evaluate(ToyModel(), comparison.chains, PROMPTS, max_tokens=10, progress=False)
    assert (comparison.result.samples["tokens"].equals(whole.samples["tokens"]), watched.open_batches) == (
        True,
        0,
    )


@pytest.mark.parametrize(
    ("event", "cure", "message"),
    [
        (
            {"action": "edit", "index": 1, "name": "n", "text": "TopP(1.5)"},
            {"text": "TopP(0.5)"},
            "Chain 2: TopP",
        ),
        ({"action": "max_tokens", "value": "0"}, {"value": "2"}, "Tokens must be"),
        ({"action": "samples", "value": "1.5"}, {"value": "2"}, "Samples must be"),
    ],
)
def test_nothing_runs_while_a_field_is_wrong(comparison, watched, event, cure, message):
    send(comparison, **event)
    for action in ("take", "run"):
        send(comparison, action)
    assert (message in errors(comparison), comparison.result, watched.decodes) == (True, None, 0)
    send(comparison, **event | cure)
    send(comparison, "run")
    assert (errors(comparison), len(comparison.result.summary)) == ("", 3)


def test_a_wrong_chain_stays_in_its_row_and_goes_with_it(comparison):
    edit(comparison, "TopP(1.5)")
    send(comparison, "remove", index=0)
    assert comparison._form["chains"] == [{"name": "nucleus", "text": "TopP(1.5)", "invalid": True}]
    send(comparison, "remove", index=0)
    assert errors(comparison) == ""


def test_a_stage_that_is_declared_again_runs_its_new_code(comparison):
    def declare(token):
        exec(
            f"@lab.stage\ndef only(candidates): return candidates.ids == {token}",
            {"lab": lab, "__name__": "cell"},
        )

    edit(comparison, "only")
    assert "There is no stage" in errors(comparison)
    for token in (1, 2):
        declare(token)
        assert (errors(comparison), "have changed" in comparison._outdated) == ("", token == 2)
        send(comparison, "run")
        assert comparison.result.samples["tokens"][1] == [token] * 10


def test_results_that_are_not_the_forms_are_marked(comparison, watched):
    send(comparison, "run")
    first = comparison.result
    for size, is_marked in (("9", True), ("10", False), ("9", True)):
        send(comparison, "max_tokens", value=size)
        assert ("have changed" in comparison._outdated) == is_marked
    watched.stop_after = watched.decodes + 1
    send(comparison, "run")
    assert (comparison.result, "earlier comparison" in comparison._outdated) == (first, True)
    send(comparison, "max_tokens", value="9")
    send(comparison, "run")
    assert (comparison.result.settings["max_tokens"], comparison._outdated) == (9, "")


@pytest.mark.filterwarnings("ignore")
def test_a_runs_warning_outlasts_a_look_at_its_texts(comparison):
    edit(comparison, "Grammar(regex='a') | LogitBias({'a': -inf})")
    send(comparison, "run")
    send(comparison, "page", by=1)
    assert "An error stopped 6 texts" in errors(comparison)


def test_export_gives_the_results_on_show(comparison, monkeypatch):
    sent = []
    monkeypatch.setattr(
        comparison,
        "send",
        lambda message, buffers=(): sent.extend((message["download"], one) for one in buffers),
    )
    edit(comparison, "TopK(2)", name="mine")
    send(comparison, "run")
    send(comparison, "chart", kind="position")
    for what, name in (("table", "mine"), ("chart", "a.svg"), ("texts", "a.pdf")):
        send(comparison, "export", what=what, name=name)
    assert [name for name, _ in sent] == ["mine.csv", "a.svg"]
    assert pd.read_csv(io.BytesIO(sent[0][1]))["chain"].tolist() == ["greedy", "mine"]
    assert (b"Cross-entropy by position" in sent[1][1], "must end in .csv" in errors(comparison)) == (
        True,
        True,
    )


def test_a_file_of_prompts_can_be_chosen(comparison):
    def upload(name, *pieces):
        for index, piece in enumerate(pieces):
            data = base64.b64encode(piece).decode()
            send(comparison, "upload", name=name, index=index, data=data, last=index == len(pieces) - 1)

    upload("bad.csv", b"\xff")
    assert errors(comparison).startswith("bad.csv is not UTF-8")
    upload("mine.csv", b"id;prompt\n1;\xc3", b"\xa9\n2;b\n")
    send(comparison, "run")
    assert (comparison._form["prompts"], list(comparison.result.samples["prompt"].unique())) == (
        "mine.csv",
        ["é", "b"],
    )
