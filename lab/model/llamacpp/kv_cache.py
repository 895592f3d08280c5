"""The KV cache of a model's single sequence, reused across steps, rewinds and changes of prompt."""

import numpy as np

from lab.model.llamacpp import checkpoints
from lab.model.llamacpp.context import LlamaContext
from lab.model.llamacpp.kv_snapshots import MAX_BYTES, Decoded, Snapshot, Snapshots
from lab.model.prefix_cache import shared_length
from lab.model.protocol import RawLogits
from lab.sampling.arrays import Ids

_WORTH_A_SNAPSHOT = 8  # tokens
_NOTHING: Ids = np.zeros(0, dtype=np.int64)


class KvCache:
    """Gives the logits after some tokens, decoding only those that llama.cpp's cache lacks.

    Its record of that cache never claims more than the cache holds, so an interrupt at any line is safe.
    """

    def __init__(self, context: LlamaContext) -> None:
        self.tokens_decoded = 0
        self._context = context
        self._snapshots = Snapshots()
        self._cached = _NOTHING
        self._checkpoints: checkpoints.Checkpoints = {}
        """Along the cached tokens, if the model is recurrent."""
        self._interrupted = False
        """A decode did not finish, so the cache may hold more than `_cached`."""
        self._latest: Decoded | None = None
        self._prompt: Decoded | None = None
        """Set while the cache holds a prompt that was decoded at once, and then tokens one by one."""

    def in_one_batch(self, ids: Ids) -> RawLogits:
        with self._context.lock:
            if self._latest and np.array_equal(self._latest.tokens, ids):
                return self._latest.logits  # the same question gets the same answer
            self._prompt = None
            return self._append(ids, self._truncate(self._reusable(ids)))

    def token_by_token(self, ids: Ids, prompt_length: int) -> RawLogits:
        """The prompt is decoded at once and the rest one by one, whatever was decoded before."""
        with self._context.lock:
            if self._prompt and len(self._prompt.tokens) == prompt_length and self._is_next(ids):
                return self._append(ids, len(ids) - 1)
            self._switch_texts(ids, ids[:prompt_length])
            return self._catch_up(ids, ids[:prompt_length])

    def _is_next(self, ids: Ids) -> bool:
        return not self._interrupted and ids[:-1].tobytes() == self._cached.tobytes()

    def _reusable(self, ids: Ids) -> int:
        """How many leading tokens the cache holds. The last is always decoded, for its logits."""
        return shared_length(ids[:-1], self._cached)

    def _switch_texts(self, ids: Ids, prompt: Ids) -> None:
        """Take a snapshot of a text that is about to be lost, and restore one that is nearer to these."""
        held = self._prompt
        usable = self._reusable(ids) if held and np.array_equal(held.tokens, prompt) else 0
        nearer = self._snapshots.take(prompt, ids[:-1], more_than=usable)
        lost = len(self._cached) - (0 if nearer else usable)
        if held and lost >= _WORTH_A_SNAPSHOT and (state := self._context.snapshot(MAX_BYTES)):
            kept = checkpoints.thinned(self._checkpoints, MAX_BYTES - len(state))
            self._snapshots.put(Snapshot(held, self._cached, state, kept))
        if nearer:
            self._prompt, self._cached = None, _NOTHING
            self._checkpoints = nearer.checkpoints
            if self._context.restore(nearer.state, len(nearer.tokens)):
                self._cached, self._prompt = nearer.tokens, nearer.prompt

    def _catch_up(self, ids: Ids, prompt: Ids) -> RawLogits:
        held, self._prompt = self._prompt, None
        wanted = max(self._reusable(ids), len(prompt))
        if not (held and np.array_equal(held.tokens, prompt) and self._truncate(wanted)):
            held = Decoded(prompt, self._append(prompt, self._truncate(0)))
        logits = held.logits
        for end in range(len(self._cached), len(ids)):
            logits = self._append(ids[: end + 1], end)
        self._prompt = held
        return logits

    def _truncate(self, length: int) -> int:
        """Keep at most that many tokens, and return how many are left. It may be none."""
        cached, self._cached = self._cached, _NOTHING
        self._checkpoints = checkpoints.up_to(self._checkpoints, length)
        if self._checkpoints and (length < len(cached) or self._interrupted):
            at = max(self._checkpoints)
            left = at if self._context.roll_back(self._checkpoints[at], at) else 0
        else:
            left = self._context.truncate(0, length)
        self._checkpoints = checkpoints.up_to(self._checkpoints, left)
        self._cached = cached[:left]
        return left

    def _append(self, ids: Ids, start: int) -> RawLogits:
        self._interrupted = True
        logits = self._context.feed({0: ids[start:]})[0]
        self.tokens_decoded += len(ids) - start
        self._cached, self._latest, self._interrupted = ids, Decoded(ids, logits), False
        if self._context.is_recurrent and checkpoints.is_due(self._checkpoints, len(ids)):
            self._add_checkpoint()
        return logits

    def _add_checkpoint(self) -> None:
        if state := self._context.checkpoint(checkpoints.MAX_BYTES):
            more = {**self._checkpoints, len(self._cached): state}
            self._checkpoints = checkpoints.thinned(more, checkpoints.MAX_BYTES)
