"""The pictures of a search."""

import itertools
import math
import random
import re
from xml.etree import ElementTree

import pytest

import lab
from lab import Beam, BestOf, Grammar, Mbr, Smc, Speculative, TopK
from lab.plots.search.chart import search_chart
from lab.plots.search.picture import Size, text_width
from lab.plots.search.rounds import MOST_STORED_ROUNDS, view_of
from lab.plots.search.svg import as_svg
from tests.support.searches import BOARD, DRAFT, declare_lookahead
from tests.support.toy import ToyModel
from tests.tiers import scaled

SIZE = Size(1000, 360)


def on_the_board(decoder, seed=0):
    return lab.generate(lab.Toy(BOARD), "The", decoder, seed=seed).search


def picture_of(search, at):
    return view_of(search, SIZE).picture(at % len(search.rounds))


def tones(search, at):
    """Of the cards, by the text of each one's hypothesis."""
    picture, found = picture_of(search, at), {}
    for place, number, _ in picture.targets:
        text = b"".join(search.pieces[token] for token in search.tokens(number)).decode().strip()
        found[text] = {box.tone for box in picture.boxes if box.place == place}
    return found


def texts(picture):
    return [label.text for label in picture.labels]


def test_the_tree_greys_what_is_pruned_and_marks_the_greedy_path_and_the_choice():
    search = on_the_board(Beam(2, length_penalty=0))
    assert tones(search, 0) == {"old": {"kept", "greedy"}, "sun": {"kept"}, "cat": {"pruned"}}
    assert f"−{-math.log(0.4):.3f} · 40.0%" in texts(picture_of(search, 0))
    second, last = tones(search, 1), tones(search, -1)
    assert (second["sun rose"], second["old man"], second["old road"]) == (
        {"kept"},
        {"kept", "greedy"},
        {"pruned"},
    )
    assert [text for text, marks in last.items() if "chosen" in marks] == ["sun", "sun rose", "sun rose<end>"]
    assert last["old man<end>"] == {"good", "greedy"}


def test_a_hypothesis_that_a_users_decoder_comes_back_to_is_not_shown_as_pruned():
    search = on_the_board(declare_lookahead()())
    assert (tones(search, 1)["sun"], tones(search, -1)["sun"]) == ({"kept"}, {"chosen"})


def test_particles_show_the_recorded_weights_ancestry_and_effective_size():
    search = next(
        one for seed in range(50) if (one := on_the_board(Smc(6, power=6), seed)).rounds[1].ancestors
    )
    one, picture = search.rounds[1], picture_of(search, 1)
    weights = [particle.weight for particle in one.particles]
    assert f"sample size of {one.figures['effective_size']:.1f}" in picture.title
    column = [target.place for target in picture.targets[6:12]]
    bars = [next(box for box in picture.boxes if box.place[:2] == place[:2]) for place in column]
    longest = max(bar.place.width for bar in bars)
    assert [bar.place.width / longest for bar in bars] == pytest.approx(
        [weight / max(weights) for weight in weights], abs=0.01
    )
    assert [bar.tone == "pruned" for bar in bars] == [row not in one.ancestors for row in range(6)]
    rows = [round(place.y + place.height / 2) for place in column]
    links = [line.points for line in picture.lines if line.curved and line.points[0][0] > column[0].x]
    assert [rows.index(round(start[1])) for start, _ in links] == list(one.ancestors)


def test_a_rejection_shows_p_against_q_and_what_it_draws_from():
    search = next(
        one
        for seed in range(50)
        if (one := on_the_board(Speculative(DRAFT), seed)).rounds[0].drafts[0].fate == "rejected"
    )
    shown = texts(picture_of(search, 0))
    assert {"✕ rejected", "dropped", "drawn instead", "p 10.0%, q 60.0%", "p 50.0%, q 20.0%"} <= set(shown)
    assert "p against q: they overlap by 50.0%" in shown
    assert [text[:5] for text in shown if re.fullmatch(r"[\d.]+%( ◀ drawn)?", text)] == [
        "0%",
        "60.0%",
        "40.0%",
    ]


def test_candidates_are_ranked_by_score_and_equal_ones_share_a_row():
    search = on_the_board(BestOf(30, score=len))
    table, shown = search.to_frame(), texts(picture_of(search, -1))
    assert [text for text in shown if text.startswith(" ")] == list(table["text"].unique())
    assert f"×{(table['text'] == ' sun rose').sum()}" in shown
    assert shown[0] == f"{table['score'].max():.2f}"


def random_search(rng):
    model, width = ToyModel(end_logit=rng.choice([-30, 2])), rng.choice([1, 2, 8, 20, 70])
    chain = rng.choice([lab.Chain(), TopK(3), Grammar('root ::= [a-c<] [^x]* "x"')])
    decoder = rng.choice(
        [
            Beam(width, chain=chain),
            Smc(width, power=3, chain=chain),
            rng.choice([BestOf, Mbr])(width + 1, chain=chain),
            Speculative(rng.choice([model, ToyModel(end_logit=4)]), lookahead=min(width, 12), chain=chain),
        ]
    )
    run = lab.Run(model, "a", decoder, seed=rng.randrange(99))
    for _ in itertools.islice(run.stream_search(rng.choice([1, 4, 12])), rng.choice([2, 99])):
        pass
    return run.search


def extent(label):
    width = text_width(label.text, label.size) * (1 if label.mono else 0.82)
    left = label.x - {"start": 0, "middle": width / 2, "end": width}[label.anchor]
    return left, label.y - 0.45 * label.size, left + width, label.y + 0.45 * label.size


@pytest.mark.parametrize("seed", range(scaled(60)))
def test_no_text_is_small_or_outside_or_printed_over_another(seed):
    rng = random.Random(seed)
    search, size = random_search(rng), Size(rng.randrange(640, 1400), rng.randrange(320, 640))
    view = view_of(search, size)
    for at in {0, rng.randrange(len(search.rounds)), len(search.rounds) - 1}:
        picture = view.picture(at)
        boxes = {label: extent(label) for label in picture.labels}
        for label, (left, top, right, bottom) in boxes.items():
            assert (label.size >= 12, min(left, top) >= 0, right <= size[0], bottom <= size[1]) == (
                True,
            ) * 4, label
        for (one, a), (other, b) in itertools.combinations(boxes.items(), 2):
            assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1]), (one, other)
        svg = ElementTree.fromstring(as_svg(picture, clickable=True))
        assert [text.text or "" for text in svg.iter("text")] == texts(picture)


@pytest.mark.parametrize("decoder", [Beam(2), BestOf(3), Smc(4), Speculative(DRAFT)], ids=type)
def test_the_chart_has_a_frame_for_each_round_and_a_saved_search_draws_the_same(decoder, tmp_path):
    run = lab.generate(lab.Toy(BOARD), "The", decoder)
    figure = run.search.plot()
    names = [str(number + 1) for number in range(len(run.search.rounds))]
    assert (
        [frame.name for frame in figure.frames]
        == [one.label for one in figure.layout.sliders[0].steps]
        == names
    )
    assert {len(frame.data) for frame in figure.frames} == {len(figure.data)}
    run.save(tmp_path / "run.json")
    assert lab.Run.load(tmp_path / "run.json").search._repr_html_() == run.search._repr_html_()


def test_tokens_stay_text(toy):
    search = lab.generate(
        toy, "a", Beam(3, chain=lab.AllowedTokens(toy.tokenize("<b>$x$</script>"))), max_tokens=2
    ).search
    written = "".join(
        text for trace in search.plot().data for text in [*(trace.text or ()), *(trace.hovertext or ())]
    )
    assert ("&lt;b&gt;" in written, "$" in written, "</script>" in written) == (True, False, False)
    assert ("&lt;b&gt;" in search._repr_html_(), "<b>" in search._repr_html_()) == (True, False)


def test_a_long_search_keeps_a_limited_number_of_pictures_of_a_limited_size():
    search = lab.generate(ToyModel(context=400), "a", Beam(2), max_tokens=300).search
    chart = search_chart(search)
    names = [frame["name"] for frame in chart["frames"]]
    assert (len(names), names[0], names[-1]) == (MOST_STORED_ROUNDS, "1", "300")
    assert len(as_svg(picture_of(search, 299))) < 1.5 * len(as_svg(picture_of(search, 30)))
