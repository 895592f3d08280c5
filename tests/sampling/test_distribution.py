"""Working out a distribution is apart from choosing a token, so one distribution serves many choices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab.generation.decoding import decode
from lab.generation.text import Text
from tests.support.strategies import chains
from tests.support.toy import ToyModel
from tests.tiers import examples

GRAMMAR = lab.Grammar("root ::= [abcxy]+")


def summary(step):
    return step.token, step.forced, step.state, step.figures, step.probs.tolist()


@examples(40)
@given(chains(), st.booleans(), st.integers(0, 99))
def test_each_choice_from_one_distribution_is_the_step_that_a_run_takes(chain, resampled, seed):
    toy = ToyModel()
    plain = lab.Chain(*(stage for stage in chain if not isinstance(stage, lab.IgnoreEos)))
    chain, text = lab.Resample(GRAMMAR, plain) if resampled else plain, Text(toy, np.array([1, 2]))
    logits = toy.logits(text.tokens)
    distribution = text.distribution(chain, logits, seed)
    for token in [*distribution.final.leading(3).tolist(), None]:
        run = lab.Run(toy, [1, 2], chain, seed=seed)
        expected = run.step() if token is None else run.retrace([token]).steps[0]
        choice = distribution.choose(token, as_drawn=True)
        assert summary(lab.Step.from_choice(choice, lambda: logits)) == summary(expected)


class EveryText:
    """A decoder that follows every token that the chain leaves, all in one forward pass for each length."""

    def __init__(self, model, chain, length):
        self.model, self.chain, self.length = model, chain, length
        self.probs = {Text(model, np.array([1])): 1.0}

    def waiting(self):
        return [text for text in self.probs if len(text) < self.length] or None

    def advance(self, logits):
        parents, self.probs = self.probs, {}
        for (text, prob), row in zip(parents.items(), logits, strict=True):
            distribution = text.distribution(self.chain, row, seed=0)
            for token in distribution.final.ids.tolist():
                state = distribution.choose(token, as_drawn=True).state
                child = Text(self.model, text.prompt, [*text.generated, token], state)
                self.probs[child] = prob * distribution.final.prob(token)
        return len(parents)


def test_the_loop_carries_a_decoder_with_many_hypotheses(toy):
    chain = GRAMMAR | lab.Mirostat2(20, eta=1) | lab.TopK(2)
    decoder = EveryText(toy, chain, 3)
    assert list(decode(decoder, lambda texts: [toy.logits(text.tokens) for text in texts])) == [1, 2, 4]
    assert sum(decoder.probs.values()) == pytest.approx(1)
    for text, prob in decoder.probs.items():
        steps = lab.Run(toy, [1], chain).retrace(text.generated).steps
        assert (text.state, prob) == (
            steps[-1].state,
            pytest.approx(2 ** -sum(s.sampled_surprise for s in steps)),
        )
