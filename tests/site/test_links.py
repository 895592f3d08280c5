"""A link carries a scene, and nothing else."""

import base64
import json
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lab
from lab.site.browser import links

SAMPLE = Path(__file__).with_name("samples") / "link-1.txt"


def packed(document):
    return base64.urlsafe_b64encode(zlib.compress(json.dumps(document).encode())).decode()


def unpacked(link):
    return json.loads(zlib.decompress(base64.urlsafe_b64decode(link + "==")))


def set_a_scene(tab):
    bench = tab.bench
    bench.prompt, bench.chain, bench.seed = lab.Chat("<b>yes"), "Mirostat2(2) | Temperature(1.5)", 2**40
    bench.max_tokens = 6
    tab.send(action="run")
    tab.send(action="rewind", position=2)
    tab.send(action="force", text="no")
    tab.send(action="draft", box="chain", text="half-typed")
    bench.show(1, stage=0, pinned=["a"], scale="logit", tab="tail")


def scene_in(tab):
    run, selection = tab.bench.run, tab.bench._session.selection
    steps = [[(step.token, step.forced, step.surprise) for step in one.steps] for one in run.branches]
    shown = selection.position, selection.stage, selection.pinned, selection.scale, selection.tab
    return run.model.name, repr(run.prompt), run.chain, run.seed, run.tokens, steps, shown


def opened(visit, link, **options):
    tab = visit(**options)
    tab.send(site="open_link", text=link)
    return tab


def test_a_link_gives_the_scene_again_and_so_does_the_first_formats_sample(visit):
    teacher = visit()
    set_a_scene(teacher)
    for link in (teacher.link(), SAMPLE.read_text().strip()):
        student = opened(visit, link)
        assert scene_in(student) == scene_in(teacher)
        assert student.bench._drafts == student.bench._errors == {}
        assert student.replies == [{"site": "open_link", "text": ""}]


def test_undo_brings_back_the_work_that_a_link_replaced_even_after_a_reload(visit):
    teacher, student = visit(), visit()
    set_a_scene(teacher)
    student.send(action="run")
    own = student.bench.run.tokens
    reloaded = visit(student.saved, arrived=False)
    reloaded.bench._receive(None, {"site": "open_link", "text": teacher.link()}, [])
    reloaded.arrive()
    student.send(site="open_link", text=teacher.link())
    again = visit(student.saved)
    assert scene_in(again) == scene_in(reloaded) == scene_in(teacher)
    again.send(action="undo")
    assert again.bench.run.tokens == own


def test_a_link_waits_for_the_model(visit):
    teacher = visit()
    set_a_scene(teacher)
    student = opened(visit, teacher.link(), arrived=False)
    assert student.bench._notices["notes"] == ["The link opens when the model has arrived."]
    assert (student.replies, student.bench._errors) == ([], {})
    student.send(action="step")
    student.arrive()
    assert scene_in(student) == scene_in(teacher)


def test_a_link_carries_a_typed_toy_and_its_search(visit):
    teacher = visit()
    teacher.send(
        site="use_toy", text='{"I": {" ran": 0.6, " sat": 0.4}, "I ran": {" far": 0.5, " off": 0.5}}'
    )
    teacher.bench.chain = lab.Beam(2, length_penalty=0)
    teacher.send(action="run")
    student = opened(visit, teacher.link(), arrived=False)
    assert (student.bench.run.text, student.bench.run.model.table) == (" sat", teacher.bench.run.model.table)
    assert scene_in(student) == scene_in(teacher) == scene_in(visit(student.saved))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda link: link[:-5], "cut short"),
        (lambda link: "☃", "cut short"),
        (lambda link: "A" * 16_001, "16,001 characters"),
        (lambda link: packed(" " * 2**21), "unpacks to more"),
        (lambda link: packed([1]), "doesn't hold a scene"),
        (lambda link: packed(unpacked(link) | {"version": 2}), "needs a later"),
        (lambda link: packed(unpacked(link) | {"work": {}}), "it lacks 'model'"),
        (lambda link: with_part(link, "model", key="other", name="Qwen"), "It needs Qwen"),
        (lambda link: with_part(link, "model", key="toy [1"), "toy is damaged"),
        (lambda link: with_part(link, "run", chain="__import__('os').abort()"), "needs every stage"),
        (lambda link: with_part(link, "run", chain=f"Grammar(file={__file__!r})"), "needs every stage"),
    ],
)
def test_a_bad_link_is_refused_with_its_cause_and_changes_nothing(visit, change, message):
    tab = visit()
    tab.send(action="step")
    before = scene_in(tab)
    tab.send(site="open_link", text=change(tab.link()))
    assert "The link can't be opened" in tab.bench._errors["unexpected"]
    assert message in tab.bench._errors["unexpected"]
    assert scene_in(tab) == before


def with_part(link, part, **values):
    document = unpacked(link)
    document["work"][part] |= values
    return packed(document)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.data(), st.sampled_from([None, -1, 1e99, "x", [], {}, [[0]], True]))
def test_no_changed_value_gives_an_unexpected_error(visit, data, value):
    document = unpacked(SAMPLE.read_text().strip())
    part = document["work"][data.draw(st.sampled_from(["model", "bench", "run"]))]
    part[data.draw(st.sampled_from(sorted(part)))] = value
    assert "Unexpected" not in str(opened(visit, packed(document)).bench._errors)


def test_a_scene_that_is_too_large_says_how_else_to_hand_it_over(visit, monkeypatch):
    monkeypatch.setattr(links, "MAX_CHARACTERS", 100)
    tab = visit()
    tab.send(site="write_link")
    assert "Save the run" in tab.replies[-1]["error"]
