"""The logits of one round of a search, and what the chain makes of them for each hypothesis."""

from collections.abc import Mapping

from lab.errors import ChainError
from lab.generation.logit_store import LogitStore, StoredLogits
from lab.generation.search.hypothesis import Hypothesis
from lab.generation.tree import Prefix
from lab.model.protocol import RawLogits
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.context import Recordings
from lab.sampling.distribution import Distribution, raw_candidates

# A distribution may hold several whole-vocabulary arrays, so a wide search can't keep them all.
_BYTES_FOR_DISTRIBUTIONS, _BYTES_FOR_EACH_TOKEN = 256 * 2**20, 40


class Rows:
    """A distribution is worked out when it is first needed, and again if it had to make room."""

    def __init__(self, chain: Chain, logits: Mapping[Prefix, RawLogits], store: LogitStore | None) -> None:
        self._chain, self._logits, self._store = chain, logits, store
        self._raw: dict[Prefix, Candidates] = {}
        self._stored: dict[Prefix, StoredLogits] = {}
        self._recordings: dict[Hypothesis, Recordings] = {}
        self._distributions: dict[Hypothesis, Distribution] = {}

    def distribution(self, hypothesis: Hypothesis) -> Distribution:
        if hypothesis not in self._distributions:
            text, raw = hypothesis.place.text, self._raw_for(hypothesis)
            recordings = self._recordings.setdefault(hypothesis, Recordings(self._store and self._store.put))
            situation = text.situation(hypothesis.seed)
            held = len(self._distributions) * situation.vocabulary_size * _BYTES_FOR_EACH_TOKEN
            if held > _BYTES_FOR_DISTRIBUTIONS:
                self._distributions.popitem()
            self._distributions[hypothesis] = self._chain.distribution(raw, situation, text.state, recordings)
        return self._distributions[hypothesis]

    def stored(self, prefix: Prefix) -> StoredLogits | None:
        """The row, kept for a step to read. None if this search keeps no steps."""
        if self._store and prefix not in self._stored:
            self._stored[prefix] = self._store.put(self._logits[prefix])
        return self._stored.get(prefix)

    def _raw_for(self, hypothesis: Hypothesis) -> Candidates:
        prefix = hypothesis.place.prefix
        if prefix not in self._logits:
            raise ChainError(
                f"{hypothesis!r} was not in the last yield, so its next token is not known. Yield it first."
            )
        if prefix not in self._raw:
            self._raw[prefix] = raw_candidates(self._logits[prefix])
        return self._raw[prefix]
