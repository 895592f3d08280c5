"""A llama.cpp context: forward passes over one or several sequences.

llama.cpp ends the process on a bad id, an oversized batch or two threads in one context,
so every call is checked and locked here.
"""

import ctypes
import threading
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lab.errors import ModelError
from lab.model.llamacpp.native import listening, llama_cpp
from lab.model.llamacpp.weights import Weights
from lab.model.protocol import RawLogits
from lab.sampling.arrays import Floats, TokenIds, token_ids
from lab.sampling.candidates import Candidates
from lab.sampling.declaration.validation import whole_number

BATCH_TOKENS = 512
_SCORED_AT_ONCE = 128  # each needs a whole row of logits
_Entry = tuple[int, int, int, bool]
"""A slot, a position, a token, and whether its logits are wanted."""

# OpenMP gives each calling thread a team of its own, and decodes at half speed once the teams
# outnumber the cores. With one caller, work that an interrupt left running also ends before the next.
_DECODING_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="llama.cpp")


class LlamaContext:
    """A KV cache with `slots` sequences of up to `length` tokens, and the forward passes that fill it."""

    def __init__(self, weights: Weights, slots: int, length: int, threads: int) -> None:
        self.slots = slots
        self.length = length
        self.lock = threading.RLock()
        self._filled = [0] * slots
        self._vocabulary_size = llama_cpp.llama_vocab_n_tokens(
            llama_cpp.llama_model_get_vocab(weights.handle)
        )
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = max(slots * length, BATCH_TOKENS)
        options.n_batch = options.n_ubatch = BATCH_TOKENS
        options.n_seq_max = slots
        options.kv_unified = True  # separate caches would each be padded to 256 tokens
        # Newer llama.cpp turns it on by itself. Without it, each token attends to every slot's cache.
        if slots > 1 and hasattr(options, "flash_attn"):
            options.flash_attn = True
        options.n_threads = options.n_threads_batch = threads
        with listening() as log:
            self._context = llama_cpp.llama_init_from_model(weights.handle, options)
        if not self._context:
            raise ModelError(f"Can't make room for {slots * length:,} tokens. {log.explanation}")
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(BATCH_TOKENS, 0, 1)
        self._free = weakref.finalize(self, _free, self._context, self._batch, weights)
        self._free.atexit = False

    def close(self) -> None:
        with self.lock:
            _DECODING_THREAD.submit(self._free).result()

    def feed(self, tokens: Mapping[int, TokenIds]) -> dict[int, RawLogits]:
        """Append tokens to some slots, and return the logits for what follows in each."""
        with self.lock:
            entries = []
            for slot, given in sorted(tokens.items()):
                ids = token_ids(given, self._vocabulary_size).tolist()
                start = self._filled[self._checked(slot)]
                end = whole_number("A sequence's length", start + len(ids), start + 1, self.length)
                entries += [(slot, at, token, at == end - 1) for at, token in enumerate(ids, start)]
            logits: dict[int, RawLogits] = {}
            for first in range(0, len(entries), BATCH_TOKENS):
                logits |= _DECODING_THREAD.submit(
                    self._decode, entries[first : first + BATCH_TOKENS]
                ).result()
            return logits

    def surprises(self, tokens: TokenIds, first: int) -> Floats:
        """The surprise in bits of each token from index `first` on. It overwrites the first slot."""
        ids = token_ids(tokens, self._vocabulary_size).tolist()
        whole_number("A sequence's length", len(ids), 0, self.length)
        found: list[float] = []
        with self.lock:
            self.clear(0)
            entries = [(0, at, token, at + 1 >= first) for at, token in enumerate(ids[:-1])]
            for start in range(0, len(entries), _SCORED_AT_ONCE):
                found += _DECODING_THREAD.submit(
                    self._score, entries[start : start + _SCORED_AT_ONCE], ids
                ).result()
        return np.array(found)

    def truncate(self, slot: int, length: int) -> int:
        """Keep a slot's first tokens. Returns how many: 0 if the model can't drop only part of its cache."""
        with self.lock:
            return _DECODING_THREAD.submit(self._truncate, self._checked(slot), length).result()

    def clear(self, slot: int) -> None:
        self.truncate(slot, 0)

    def copy(self, source: int, target: int, length: int) -> bool:
        """Make a slot hold the first tokens of another, or of itself. If that fails, it is left empty."""
        with self.lock:
            return _DECODING_THREAD.submit(
                self._copy, self._checked(source), self._checked(target), length
            ).result()

    def _copy(self, source: int, target: int, length: int) -> bool:
        if source != target:
            self._truncate(target, 0)
            llama_cpp.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        return self._truncate(target, length) == length

    def snapshot(self, most_bytes: int) -> bytes:
        """The first slot's cache, or nothing if it is larger than that."""
        with self.lock:
            return _DECODING_THREAD.submit(self._snapshot, self._checked(0), most_bytes).result()

    def restore(self, state: bytes, length: int) -> bool:
        with self.lock:
            return _DECODING_THREAD.submit(self._restore, self._checked(0), state, length).result()

    def _snapshot(self, slot: int, most_bytes: int) -> bytes:
        if (size := llama_cpp.llama_state_seq_get_size(self._context, slot)) > most_bytes:
            return b""
        buffer = (ctypes.c_uint8 * size)()
        with listening():
            return ctypes.string_at(
                buffer, llama_cpp.llama_state_seq_get_data(self._context, buffer, size, slot)
            )

    def _restore(self, slot: int, state: bytes, length: int) -> bool:
        self._truncate(slot, 0)
        source = ctypes.cast(ctypes.c_char_p(state), ctypes.POINTER(ctypes.c_uint8))
        with listening():
            restored = bool(llama_cpp.llama_state_seq_set_data(self._context, source, len(state), slot))
        self._filled[slot] = length if restored else self._truncate(slot, 0)
        return restored

    def _checked(self, slot: int) -> int:
        if not self._free.alive:
            raise ModelError("The model is closed. Load it again with lab.load().")
        return whole_number("slot", slot, 0, self.slots - 1)

    def _truncate(self, slot: int, length: int) -> int:
        # A recurrent model refuses, or is left short of what was asked for.
        if not (
            llama_cpp.llama_memory_seq_rm(self._memory, slot, length, -1)
            and llama_cpp.llama_memory_seq_pos_max(self._memory, slot) == length - 1
        ):
            llama_cpp.llama_memory_seq_rm(self._memory, slot, -1, -1)
            length = 0
        self._filled[slot] = length
        return length

    def _decode(self, entries: list[_Entry]) -> dict[int, RawLogits]:
        return {slot: row for slot, _, row in self._outputs(entries)}

    def _score(self, entries: list[_Entry], ids: list[int]) -> list[float]:
        return [Candidates.from_logits(row).surprise(ids[at + 1]) for _, at, row in self._outputs(entries)]

    def _outputs(self, entries: list[_Entry]) -> Iterator[tuple[int, int, RawLogits]]:
        batch = self._batch
        batch.n_tokens = len(entries)
        for index, (slot, position, token, wanted) in enumerate(entries):
            batch.token[index], batch.pos[index], batch.logits[index] = token, position, wanted
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, slot
        with listening() as log:
            if status := llama_cpp.llama_decode(self._context, batch):
                raise ModelError(f"Decoding failed ({status}). {log.explanation}")
        for index, (slot, position, _, wanted) in enumerate(entries):
            self._filled[slot] = position + 1
            if wanted:
                row = llama_cpp.llama_get_logits_ith(self._context, index)
                # Copied, since the next decode overwrites llama.cpp's buffer.
                yield (
                    slot,
                    position,
                    np.frombuffer(ctypes.string_at(row, 4 * self._vocabulary_size), np.float32),
                )


def _free(context: object, batch: object, _weights: Weights) -> None:
    """Holding the weights until now keeps them alive for as long as the context is."""
    llama_cpp.llama_batch_free(batch)
    llama_cpp.llama_free(context)
