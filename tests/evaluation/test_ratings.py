"""People as judges: the ballot's source, the files of votes, and the strengths, on simulated raters."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

import lab
from lab.evaluation.rating.bradley_terry import Matches, strengths
from tests.support.toy import ToyModel
from tests.support.votes import contents, every_pair, save_votes
from tests.tiers import scaled

SAMPLES = Path(__file__).with_name("samples")
PROMPTS = [[token] for token in range(1, 9)]
TRUTH = np.array([0.6, 0.1, -0.2, -0.5])


def scored(**texts):
    return lab.score(ToyModel(), texts, PROMPTS, progress=False)


@pytest.fixture(scope="module")
def result():
    return scored(first=["aaa"] * 8, second=["bb"] * 8, third=["</script>"] * 8)


@pytest.fixture
def ballot(result, tmp_path):
    result.ballot(tmp_path / "rate.html")
    return contents(tmp_path / "rate.html")


def prefers_a(left, right):
    ranks = [{"aaa": 2, "bb": 1}.get(text, 0) for text in (left, right)]
    return "left" if ranks[0] > ranks[1] else "right"


def test_the_page_is_the_same_whichever_chain_wrote_which_text(result, tmp_path):
    """So nothing in its source can tell."""
    shuffled = scored(x=["bb", "aaa"] * 4, y=["</script>"] * 8, z=["aaa", "bb"] * 4)
    result.ballot(tmp_path / "one.html")
    shuffled.ballot(tmp_path / "other.html")
    assert (tmp_path / "one.html").read_bytes() == (tmp_path / "other.html").read_bytes()
    assert {text["text"] for text in contents(tmp_path / "one.html")["prompts"][0]["texts"]} == {
        "aaa",
        "bb",
        "</script>",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"chains": ["first"]}, "from 2 to 20 chains"),
        ({"chains": ["first", "secnd"]}, "Did you mean second"),
        ({"chains": "first"}, "a list of names"),
        ({"pairs": 0}, "pairs must be"),
        ({"question": None}, "must be a text"),
    ],
)
def test_mistakes_in_a_ballot(result, tmp_path, arguments, message):
    with pytest.raises(lab.ParameterError, match=message):
        result.ballot(tmp_path / "rate.html", **arguments)


def test_a_class_is_read_from_its_folder(result, ballot, tmp_path):
    for student in range(12):
        (folder := tmp_path / "class" / str(student)).mkdir(parents=True)
        save_votes(folder / f"{student}.JSON", ballot, every_pair(ballot), prefers_a)
        (folder / "._copy.json").write_bytes(b"\0")
    table = result.ratings(tmp_path / "class")
    assert table.index.tolist() == ["first", "second", "third"]
    assert table[["wins", "losses", "raters", "prompts"]].to_numpy().tolist() == [
        [192, 0, 12, 8],
        [96, 96, 12, 8],
        [0, 192, 12, 8],
    ]
    assert (table["strength"].sum(), table["low"]["first"] > 0) == (pytest.approx(0), True)
    assert (table["high"] - table["low"]).min() > 1  # unanimous votes don't make it exact
    above = result.ratings(sorted(tmp_path.glob("class/*/*.JSON")), baseline="third")
    assert above["strength"].tolist() == pytest.approx(table["strength"] - table["strength"]["third"])
    assert above.loc["third", ["low", "high"]].tolist() == [0, 0]


def test_a_rater_counts_once(result, ballot, tmp_path):
    pairs = every_pair(ballot)
    early = save_votes(tmp_path / "a.json", ballot, pairs[:3], lambda *_: "tie")
    late = save_votes(
        tmp_path / "a (1).json", ballot, pairs, prefers_a, rater="a", saved="2026-01-01T11:00:00Z"
    )
    late.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(json.loads(late.read_text()), indent=2).replace("\n", "\r\n").encode()
    )
    with (
        pytest.warns(UserWarning, match="only one rater"),
        pytest.warns(UserWarning, match=r"Left out: a\.json"),
    ):
        table = result.ratings([late, early])
    assert (table["ties"].sum(), table["wins"].sum()) == (0, len(pairs))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "not a file of votes"),
        ({"version": 2}, "version 2"),
        ({"rater": None}, "is damaged"),
        ({"votes": [{"prompt": 0}]}, "vote 1 can't be read"),
        ({"texts": {"x": []}}, "is damaged"),
        ({"votes": [], "texts": {"0": ["123"]}}, "texts that this result lacks"),
        ({"votes": [], "texts": {}}, "no votes to count"),
    ],
)
@pytest.mark.filterwarnings("ignore:These files hold no votes")
def test_a_file_that_cannot_be_counted_is_named(result, ballot, tmp_path, changes, message):
    with pytest.raises(lab.StoreError, match=message):
        result.ratings(save_votes(tmp_path / "a.json", ballot, every_pair(ballot), prefers_a, **changes))


def test_a_vote_cannot_be_repeated_nor_a_file_cut_short(result, ballot, tmp_path):
    path = save_votes(tmp_path / "a.json", ballot, every_pair(ballot)[:1] * 2, prefers_a)
    with pytest.raises(lab.StoreError, match="two votes on one pair"):
        result.ratings(path)
    path.write_text(path.read_text()[:-9])
    with pytest.raises(lab.StoreError, match=r"a\.json is not a whole file"):
        result.ratings(path)


def rate_all(result, folder, **options):
    result.ballot(folder / "rate.html", **options)
    ballot = contents(folder / "rate.html")
    return result.ratings(
        [save_votes(folder / f"{n}.json", ballot, every_pair(ballot), prefers_a) for n in range(30)]
    )


def test_chains_that_wrote_the_same_text_tie(tmp_path):
    """The twin has the best text for 6 prompts of 8, and the second best otherwise."""
    result = scored(best=["aaa"] * 8, twin=["aaa"] * 6 + ["bb"] * 2, worst=["c"] * 8)
    table = rate_all(result, tmp_path)
    assert table["strength"]["best"] - table["strength"]["twin"] == pytest.approx(logit(5 / 8), abs=0.01)
    assert rate_all(result, tmp_path, chains=["best", "worst"]).index.tolist() == ["best", "worst"]
    with pytest.raises(lab.ParameterError, match="nothing to choose"):
        scored(one=["a"] * 8, other=["a"] * 8).ballot(tmp_path / "rate.html")


def test_chains_that_never_met_are_not_ranked(tmp_path):
    result = scored(**{letter: [letter] * 8 for letter in "abcx"})
    for name, chains in (("one", ["a", "b"]), ("other", ["c", "x"])):
        result.ballot(tmp_path / "rate.html", chains)
        ballot = contents(tmp_path / "rate.html")
        save_votes(tmp_path / f"{name}.json", ballot, every_pair(ballot), prefers_a)
    with pytest.raises(lab.StoreError, match="No votes link a with c"):
        result.ratings(tmp_path)


def test_votes_of_version_1_are_read(tmp_path):
    """samples/votes-1.json was saved by Chromium, from a ballot of store-1.db."""
    result = lab.Result.load(shutil.copy(SAMPLES / "store-1.db", tmp_path))
    with pytest.warns(UserWarning, match="only one rater"):
        table = result.ratings(SAMPLES / "votes-1.json")
    assert table[["wins", "ties", "losses"]].T.to_dict("list") == {
        "human": [5, 0, 4],
        "nucleus: TopP(0.5)": [4, 3, 2],
        "nucleus: TopP(0.9)": [1, 1, 5],
        "plain": [3, 2, 2],
    }


def simulated(random, raters, prompts, votes, spread):
    """Each rater has a taste for each chain, and each chain does better on some prompts than on others."""
    rater, prompt = np.repeat(np.arange(raters), votes), random.integers(prompts, size=raters * votes)
    first = random.integers(4, size=len(rater))
    second = (first + random.integers(1, 4, size=len(rater))) % 4
    worth = (
        TRUTH + random.normal(0, spread, (raters, 4))[rater] + random.normal(0, spread, (prompts, 4))[prompt]
    )
    lead = np.take_along_axis(worth, np.column_stack([first, second]), 1) @ [1, -1]
    score = (random.random(len(rater)) < expit(lead)).astype(float)
    return Matches(
        first, second, score, np.ones(len(rater)), rater, np.unique(prompt, return_inverse=True)[1]
    )


def likeliest(wins):
    """By a general optimiser."""
    found = minimize(lambda each: -(wins * log_expit(each[:, None] - each)).sum(), np.zeros(4), tol=1e-10).x
    return found - found.mean()


def population_strengths(spread):
    """Over all raters and prompts. Their differences of taste pull the chains together."""
    points, weights = np.polynomial.hermite_e.hermegauss(30)
    return likeliest(expit((TRUTH[:, None] - TRUTH)[..., None] + 2 * spread * points) @ weights)


def test_the_strengths_are_the_likeliest():
    matches = simulated(np.random.default_rng(0), 5, 10, 20, 0.5)
    wins = matches.wins(4, np.zeros(100, int))[0] + 1 / 6
    assert strengths(matches, 4)[0] == pytest.approx(likeliest(wins), abs=1e-5)


def coverage(raters, prompts, votes, spread, classes):
    random, truth = np.random.default_rng(1), population_strengths(spread)
    found = [strengths(simulated(random, raters, prompts, votes, spread), 4) for _ in range(classes)]
    return np.mean([abs(values - truth) <= margins for values, margins in found])


@pytest.mark.parametrize(
    ("raters", "prompts", "votes", "spread"),
    [(25, 50, 20, 0), (25, 50, 20, 0.7), (25, 10, 20, 0.7), (5, 50, 60, 0.7)],
)
def test_the_interval_allows_for_raters_and_prompts(raters, prompts, votes, spread):
    covered = coverage(raters, prompts, votes, spread, scaled(1000))
    print(f"{covered:.1%}")
    assert 0.93 <= covered <= 0.995
