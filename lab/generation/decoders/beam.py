"""Beam search: follow the likeliest prefixes side by side, and keep the best text that ends."""

import math
from operator import attrgetter, itemgetter

from lab.generation.decoders.decoder import MAX_WIDTH, Decoder, Rounds
from lab.generation.search.context import SearchContext
from lab.generation.search.hypothesis import Hypothesis
from lab.sampling.declaration.parameters import parameter


class Beam(Decoder):
    """Keep the `width` prefixes of highest log-probability under the chain. It draws nothing."""

    citation = "Lowerre 1976; Wu et al. 2016"

    width: int = parameter(
        default=4, low=1, high=MAX_WIDTH, slider=(1, 16, 1), help="How many prefixes to keep."
    )
    length_penalty: float = parameter(
        default=1.0,
        low=-10,
        high=10,
        slider=(0, 2, 0.1),
        help="A text's score is its log-probability over its length to this power. At 0, short texts win.",
    )

    def search(self, start: Hypothesis, context: SearchContext) -> Rounds:
        beams: list[Hypothesis] = [start]
        finished: list[Hypothesis] = []
        # As in transformers: enough that `width` go on, even if each beam could end in every way.
        enough = self.width * max(2, 1 + len(context.model.end_tokens))
        while beams and not self._is_settled(beams[0], finished):
            yield beams
            options = [
                (beam.chain_logprob + logprob, beam, token)
                for beam in beams
                for token, logprob in beam.likeliest(enough)
            ]
            options.sort(key=itemgetter(0), reverse=True)
            beams = []
            for rank, (_, beam, token) in enumerate(options[:enough]):
                longer = beam.then(token)
                if longer.finished and rank < self.width:
                    finished.append(longer)
                elif not longer.finished and len(beams) < self.width:
                    beams.append(longer)
                is_last_round = longer.stop_reason in ("max_tokens", "context")
                if (len(beams) == self.width or is_last_round) and rank + 1 >= 2 * self.width:
                    break  # the rest of these are shown as pruned
            finished = sorted(finished, key=self.score_of, reverse=True)[: self.width]
        likeliest = max(map(attrgetter("chain_logprob"), finished), default=0)
        for text in finished:
            text.weight = math.exp(text.chain_logprob - likeliest)
        return finished

    def score_of(self, hypothesis: Hypothesis) -> float:
        return float(hypothesis.chain_logprob / max(hypothesis.length, 1) ** self.length_penalty)

    def _is_settled(self, best_beam: Hypothesis, finished: list[Hypothesis]) -> bool:
        """transformers' default rule. With a length penalty, a longer text might yet have scored higher."""
        return len(finished) == self.width and self.score_of(best_beam) <= self.score_of(finished[-1])
