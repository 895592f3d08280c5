"""Sequential Monte Carlo: many weighted texts, which together undo what drawing token by token distorts."""

import math

import numpy as np

from lab.generation.decoders.decoder import MAX_WIDTH, Decoder, Rounds
from lab.generation.search.context import SearchContext
from lab.generation.search.hypothesis import Hypothesis
from lab.sampling.arrays import Floats
from lab.sampling.declaration.parameters import parameter


class Smc(Decoder):
    """Sample a text with probability p(text) ** power, among the texts that the chain allows.

    Each particle draws from the chain, and its weight makes up for the difference from the raw model. The
    result is exact only in the limit of many particles.
    """

    citation = "Loula et al. 2025; Karan and Du 2025"
    view = "particles"

    particles: int = parameter(16, low=1, high=MAX_WIDTH, slider=(1, 64, 1), help="How many texts to follow.")
    power: float = parameter(
        1.0, low=0, high=100, slider=(0.5, 8, 0.5), help="Above 1, whole texts that are likely gain weight."
    )

    def search(self, start: Hypothesis, context: SearchContext) -> Rounds:
        count = self.particles
        particles = [start.fork(number) for number in range(count)]
        log_weights = np.zeros(count)
        weights = np.full(count, 1 / count)
        while going := [one for one in particles if not one.finished]:
            yield going
            for number, particle in enumerate(particles):
                if not particle.finished:
                    particles[number] = particle.draw()
                    log_weights[number] += self._log_gain(particle, particles[number])
            if np.isneginf(log_weights).all():
                return particles  # each has met a dead end
            log_total = float(np.logaddexp.reduce(log_weights))
            weights = np.exp(log_weights - log_total)
            effective_size = 1 / float(np.sum(weights**2))
            context.report(effective_size=effective_size, log_evidence=log_total - math.log(count))
            is_resampled = effective_size < count / 2 and not all(one.finished for one in particles)
            ancestors = systematic_resampling(weights, context.random.random()) if is_resampled else []
            context.show_particles(particles, weights.tolist(), ancestors)
            if is_resampled:
                particles = [particles[ancestor].fork(number) for number, ancestor in enumerate(ancestors)]
                log_weights, weights = np.full(count, log_total - math.log(count)), np.full(count, 1 / count)
        for particle, weight in zip(particles, weights.tolist(), strict=True):
            particle.weight = weight
        chosen = particles.pop(context.random.choice(count, p=weights))
        return [chosen, *sorted(particles, key=lambda one: -one.weight)]

    def score_of(self, hypothesis: Hypothesis) -> float:
        return self.power * hypothesis.logprob

    def _log_gain(self, before: Hypothesis, after: Hypothesis) -> float:
        """log(p ** power / q) of the token that was drawn."""
        if after.error:
            return -math.inf
        log_p, log_q = after.logprob - before.logprob, after.chain_logprob - before.chain_logprob
        return self.power * log_p - log_q


def systematic_resampling(weights: Floats, uniform: float) -> list[int]:
    """Evenly spaced points over the weights, so that each particle has its due of copies, to within one."""
    edges = np.cumsum(weights)
    points = (uniform + np.arange(len(weights))) / len(weights) * edges[-1]
    last_alive = np.flatnonzero(weights)[-1]
    return list(np.minimum(np.searchsorted(edges, points, side="right"), last_alive).tolist())
