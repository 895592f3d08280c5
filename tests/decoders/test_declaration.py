import pytest

import lab
from lab import Beam, BestOf, Chain, Grammar, Mbr, Resample, Smc, Speculative, Temperature, TopK
from lab.evaluation.store.digests import digest
from tests.support.boards import LECTURE

DECODERS = [
    Beam(),
    Beam(3, length_penalty=0, chain=TopK(5) | Temperature(0.5)),
    BestOf(5, score="mean_logprob", chain=Resample(Grammar('root ::= "a"'), TopK(3))),
    Mbr(3),
    Smc(7, power=2, chain="TopK(4)"),
    Speculative("owner/model", lookahead=2),
    Speculative(lab.Toy(LECTURE)),
]


@pytest.mark.parametrize("decoder", DECODERS, ids=lambda one: one.label)
def test_the_text_form_reads_back(decoder):
    assert Chain.parse(str(decoder)) == decoder
    assert hash(Chain.parse(str(decoder))) == hash(decoder)


def test_the_text_form_is_as_lenient_as_a_stages():
    assert str(Beam(2, chain=TopK(5))) == "Beam(2, chain=TopK(5))"
    for text in (
        "lab.best_of(2, chain=top_k(5))",
        "BestOf(n=2) | TopK(5)",
        "BestOf(2, chain=None) | TopK(5)",
    ):
        assert Chain.parse(text) == BestOf(2, chain=TopK(5)) == BestOf(2) | TopK(5)
    assert Chain.parse("beam") == Beam()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Beam(0), "width must be a whole number from 1 to 4,096"),
        (lambda: Beam(4, penalty=1), "Did you mean length_penalty"),
        (lambda: Beam(4, TopK(3)), "Name every parameter after the first"),
        (lambda: lab.generate(lab.Toy(LECTURE), "The", Beam), r"Write Beam\(\)"),
        (lambda: Beam(chain=Smc()), "not another decoder"),
        (lambda: BestOf(score="length"), "'mean_logprob' or a function"),
        (lambda: Mbr(utility="bleu"), "'chrf' or a function"),
        (lambda: Speculative(3), "takes a second model"),
        (lambda: TopK(3) | Beam(), "Put every stage inside it"),
        (lambda: Resample(Grammar(file="json"), Beam()), "Put every stage inside it"),
        (lambda: Beam().apply([1.0, 2.0]), "use lab.generate"),
        (lambda: Chain.parse("TopK(3) | Beam(2)"), "Beam goes around all the rest"),
        (lambda: Chain.parse("Resample(Grammar(file='json'), Beam(2))"), "Beam goes around all the rest"),
        (lambda: Chain.parse("Beam(2, TopK(3))"), "as in chain="),
        (lambda: Chain.parse("Beem(2)"), "Did you mean Beam"),
        (lambda: lab.Run(lab.Toy(LECTURE), "The").hypothesis(0), "no decoder"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(lab.LabError, match=message):
        make()


def test_a_users_stage_keeps_a_name_that_a_decoder_has():
    @lab.stage
    def best_of(candidates, n: int = 2):
        return candidates.keep_top(n)

    assert Chain.parse("BestOf(3)") == Chain(best_of(3))


def test_every_setting_has_a_digest_of_its_own():
    chains = [*DECODERS[:5], Chain(), Beam(5), Beam(chain=TopK(5)), BestOf(4), BestOf(4, score=len), Mbr(4)]
    assert len(set(map(digest, chains))) == len(chains)
    assert digest(Beam(chain=TopK(5) | Temperature(2, enabled=False))) == digest(Beam(chain=TopK(5)))
    # A stored study must resume in every later release.
    pinned = ["bb677d09", "5cdf0fd8", "651e408d", "189e4962", "6d0047fc", "412dffee"]
    assert [digest(one)[:8] for one in (*DECODERS[:5], DECODERS[6])] == pinned


def test_a_user_writes_a_decoder_in_a_few_lines():
    class TwoAhead(lab.Decoder):
        """Take the token that begins the likeliest pair."""

        width: int = lab.parameter(2, low=1)

        def search(self, start, context):
            text = start
            while not text.finished:
                yield [text]
                options = [text.then(token) for token, _ in text.likeliest(self.width)]
                yield [one for one in options if not one.finished]
                text = max(
                    options, key=lambda one: one.logprob + (0 if one.finished else one.likeliest(1)[0][1])
                )
            return text

    run = lab.generate(lab.Toy(LECTURE), "The", "TwoAhead(3)")
    assert (run.text, run.chain) == (" dog has", TwoAhead(3))
    assert run.search.to_frame()["weight"].tolist() == [1]


def declared(search):
    return type("Mine", (lab.Decoder,), {"search": search})()


def never_yields_it(self, start, context):
    yield []
    return start.draw()


def returns_nothing(self, start, context):
    yield [start]


def yields_a_text(self, start, context):
    yield [start.text]


def goes_past_the_end(self, start, context):
    while True:
        yield [start]
        start = start.draw()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda self, start, context: start, "yields the hypotheses"),
        (never_yields_it, "Yield it first"),
        (returns_nothing, "must return a list of hypotheses; got None"),
        (yields_a_text, "must yield a list of hypotheses"),
        (goes_past_the_end, "which is finished"),
    ],
)
def test_a_mistake_in_a_users_decoder_is_named(search, message):
    with pytest.raises(lab.LabError, match=message):
        lab.generate(lab.Toy(LECTURE), "The", declared(search))
