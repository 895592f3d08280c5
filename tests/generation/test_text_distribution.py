"""The exact distribution over a toy's texts, against sums on paper and against what `evaluate` draws."""

import itertools

import numpy as np
import pytest
from scipy import stats

import lab
from tests.support.tables import AMATEUR, BOARD
from tests.tiers import scaled

TOY = lab.Toy(BOARD)


def test_it_is_the_product_along_each_text():
    texts = lab.text_distribution(TOY, "The", lab.TopK(2))
    assert texts.table.index[0] == " dog has"
    assert texts.table.loc[" dog has"].tolist() == pytest.approx([0.4 / 0.9 * 0.9 / 0.95, 0.36])
    assert texts.table.loc[" car"].tolist() == pytest.approx([0, 0.02])
    assert texts.table.sum().tolist() == pytest.approx([1, 1])
    assert texts.caption == "The chain can write 4 of 9 texts, and moves 24.5% of the probability."
    assert lab.text_distribution(TOY, "The").distance == 0
    cut = lab.text_distribution(TOY, "The", max_tokens=1).table
    assert cut["chain"].to_dict() == pytest.approx(BOARD["The"])
    assert list(texts.plot().data[1].y) == pytest.approx(texts.table["chain"][texts.table.max(axis=1).nlargest(20).index].tolist())
    assert "␣dog␣has" in texts._repr_html_()


def test_the_ways_to_spell_a_text_add_up():
    toy = lab.Toy({">": {"a": 0.5, "ab": 0.5}, ">a": {"b": 0.2, "c": 0.8}})
    assert lab.text_distribution(toy, ">").table["chain"].to_dict() == pytest.approx({"ab": 0.6, "ac": 0.4})


@pytest.mark.parametrize(
    "chain",
    [
        lab.Temperature(2) | lab.TopP(0.8),
        lab.Xtc(0.3, threshold=0.2) | lab.Mirostat2(0.9, eta=1),
        lab.AdaptiveP(0.3),
        lab.Contrast(AMATEUR, beta=0.05),
        lab.Resample(lab.Grammar('root ::= " nice " [a-z]+ | " car is" | " dog runs"'), lab.TopK(2)),
    ],
    ids=lambda chain: chain.label,
)
def test_drawn_texts_follow_it(chain):
    exact = lab.text_distribution(TOY, "The", chain).table["chain"]
    count = scaled(2000)
    drawn = lab.evaluate(TOY, chain, ["The"], samples=count, progress=False).samples["text"].value_counts()
    assert set(drawn.index) <= set(exact.index[exact > 0])
    cells = np.where(exact * count < 5, 0, np.arange(len(exact)))  # chi-square wants 5 a cell
    seen, expected = (one.groupby(cells).sum() for one in (drawn.reindex(exact.index, fill_value=0), exact))
    assert stats.chisquare(seen, expected * count).pvalue > 0.001


def test_dead_ends_are_counted():
    texts = lab.text_distribution(TOY, "The", lab.Grammar('root ::= " dog has" | " car has"'))
    assert (texts.table["chain"].sum(), texts.dead_ends) == pytest.approx((0.8, 0.2))
    assert "Dead ends hold 20%" in texts.caption


def test_what_cannot_be_listed_is_refused(toy, monkeypatch):
    @lab.stage
    def noisy(candidates, context):
        return candidates.logits + context.random.normal(size=len(candidates))

    @lab.stage
    def broken(candidates):
        return 1 / 0

    for chain, message in [
        (noisy(), "noisy uses random numbers"),
        (broken(), "division by zero"),
        (lab.Beam(2), "Beam chooses among whole texts"),
        (lab.Resample(lab.Grammar("root ::= .*"), lab.Xtc()), "which of the two draws"),
    ]:
        with pytest.raises(lab.LabError, match=message):
            lab.text_distribution(TOY, "The", chain)
    with pytest.raises(lab.ParameterError, match=r"Only a lab\.Toy"):
        lab.text_distribution(toy, "a")
    monkeypatch.setattr("lab.generation.text_distribution.MAX_PREFIXES", 50)
    keys = ("".join(letters) for size in range(7) for letters in itertools.product("ab", repeat=size))
    wide = lab.Toy({key: {"a": 0.5, "b": 0.5} for key in keys})
    with pytest.raises(lab.ParameterError, match="over 50 unfinished texts"):
        lab.text_distribution(wide, "")
    assert len(lab.text_distribution(wide, "", max_tokens=3).table) == 8
