"""A llama.cpp context: forward passes over one or several sequences.

llama.cpp ends the process on a bad id, an oversized batch or two threads in one context,
so every call is checked and locked here.
"""

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from lab.errors import ModelError
from lab.model.llamacpp.decoding_thread import call, fork_error
from lab.model.llamacpp.native import listening, llama_cpp
from lab.model.llamacpp.weights import Weights
from lab.model.protocol import RawLogits
from lab.sampling.arrays import Floats, TokenIds, token_ids
from lab.sampling.declaration.validation import whole_number
from lab.sampling.distribution import raw_candidates

BATCH_TOKENS = 512
_SCORED_AT_ONCE = 128  # each needs a whole row of logits
_Entry = tuple[int, int, int, bool]
"""A slot, a position, a token, and whether its logits are wanted."""

_PARTIAL = 1  # LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY: what can't be cut back, such as a recurrent state
_CONTEXTS: "weakref.WeakSet[LlamaContext]" = weakref.WeakSet()


class LlamaContext:
    """A KV cache with `slots` sequences of up to `length` tokens, and the forward passes that fill it."""

    def __init__(self, weights: Weights, slots: int, length: int, threads: int, shared: int = 0) -> None:
        """`shared` tokens at the start are the same in every slot, and are only ever copied."""
        weights.check_usable()
        self.slots = slots
        self._weights = weights
        # A recurrent model is only ever put back to a whole state, which has its window in it.
        self._window = 0 if weights.is_recurrent else int(llama_cpp.llama_model_n_swa(weights.handle))
        self.is_recurrent = weights.is_recurrent
        self._forked_in_use = False
        self.length = length
        self.lock = threading.RLock()
        self._filled = [0] * slots
        self._vocabulary_size = llama_cpp.llama_vocab_n_tokens(
            llama_cpp.llama_model_get_vocab(weights.handle)
        )
        options = llama_cpp.llama_context_default_params()
        cells = cells_for(weights, slots, length, shared)
        options.n_ctx = max(cells, BATCH_TOKENS)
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
            raise ModelError(f"Can't make room for {cells:,} tokens. {log.explanation}")
        self.allocated = weights.allocated(log)
        """Its bytes on each device."""
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(BATCH_TOKENS, 0, 1)
        self._free = weakref.finalize(self, _free, self._context, self._batch, weights, os.getpid())
        _CONTEXTS.add(self)

    def close(self) -> None:
        with self.lock, suppress(ModelError):  # Python is exiting, and will free it
            call(self._free)

    def feed(self, tokens: Mapping[int, TokenIds]) -> dict[int, RawLogits]:
        """Append tokens to some slots, and return the logits for what follows in each."""
        return {slot: row for slot, (row,) in self.feed_rows(tokens, dict.fromkeys(tokens, 1)).items()}

    def feed_rows(self, tokens: Mapping[int, TokenIds], rows: Mapping[int, int]) -> dict[int, list[RawLogits]]:
        """Like `feed`, with the logits after each of a slot's last `rows` tokens."""
        with self.lock:
            self._check_usable()
            entries = []
            for slot, given in sorted(tokens.items()):
                ids = token_ids(given, self._vocabulary_size).tolist()
                start = self._filled[whole_number("slot", slot, 0, self.slots - 1)]
                end = whole_number("A sequence's length", start + len(ids), start + 1, self.length)
                entries += [(slot, at, token, at >= end - rows[slot]) for at, token in enumerate(ids, start)]
            logits: dict[int, list[RawLogits]] = {}
            for first in range(0, len(entries), BATCH_TOKENS):
                for slot, _, row in call(self._decode, entries[first : first + BATCH_TOKENS]):
                    logits.setdefault(slot, []).append(row)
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
                found += call(self._score, entries[start : start + _SCORED_AT_ONCE], ids)
        return np.array(found)

    def truncate(self, slot: int, length: int) -> int:
        """Keep a slot's first tokens. Returns how many: 0 if the model can't drop only part of its cache."""
        with self.lock:
            return call(self._truncate, self._checked(slot), length)

    def clear(self, slot: int) -> None:
        self.truncate(slot, 0)

    def copy(self, source: int, target: int, length: int) -> bool:
        """Make a slot hold the first tokens of another, or of itself. If that fails, it is left empty."""
        with self.lock:
            return call(self._copy, self._checked(source), self._checked(target), length)

    def _copy(self, source: int, target: int, length: int) -> bool:
        if source != target:
            self._truncate(target, 0)
            llama_cpp.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        return self._truncate(target, length) == length

    def snapshot(self, most_bytes: int) -> bytes:
        """The first slot's cache, or nothing if it is larger than that."""
        with self.lock:
            return call(self._read_state, self._checked(0), 0, most_bytes)

    def restore(self, snapshot: bytes, length: int) -> bool:
        """If it fails, the first slot is left empty."""
        with self.lock:
            self.clear(0)
            return call(self._write_state, 0, 0, snapshot, length)

    def checkpoint(self, most_bytes: int) -> bytes:
        """The first slot's recurrent state, or nothing if it is larger than that."""
        with self.lock:
            return call(self._read_state, self._checked(0), _PARTIAL, most_bytes)

    def roll_back(self, checkpoint: bytes, length: int) -> bool:
        """Go back to a checkpoint of the first slot's own text. If that fails, the slot is left empty."""
        with self.lock:
            return call(self._write_state, self._checked(0), _PARTIAL, checkpoint, length)

    def _read_state(self, slot: int, flags: int, most_bytes: int) -> bytes:
        if (size := _state_call("get_size", flags, self._context, slot)) > most_bytes:
            return b""
        buffer = (ctypes.c_uint8 * size)()
        return ctypes.string_at(buffer, _state_call("get_data", flags, self._context, buffer, size, slot))

    def _write_state(self, slot: int, flags: int, state: bytes, length: int) -> bool:
        source = ctypes.cast(ctypes.c_char_p(state), ctypes.POINTER(ctypes.c_uint8))
        written = _state_call("set_data", flags, self._context, source, len(state), slot)
        return self._truncate(slot, length if written else 0) == length

    def _checked(self, slot: int) -> int:
        self._check_usable()
        return whole_number("slot", slot, 0, self.slots - 1)

    def _check_usable(self) -> None:
        if not self._free.alive:
            raise ModelError("The model is closed. Load it again with lab.load().")
        if self._forked_in_use:
            raise fork_error("while another thread was using the model")
        self._weights.check_usable()

    def _truncate(self, slot: int, length: int) -> int:
        memory = self._memory
        # A recurrent model refuses, or is left short of what was asked for.
        if not (
            llama_cpp.llama_memory_seq_rm(memory, slot, length, -1)
            and llama_cpp.llama_memory_seq_pos_max(memory, slot) == length - 1
            and (not self._window or self._holds_window(slot, length))
        ):
            llama_cpp.llama_memory_seq_rm(memory, slot, -1, -1)
            length = 0
        self._filled[slot] = length
        return length

    def _holds_window(self, slot: int, length: int) -> bool:
        """Whether a sliding window's cells are all there for the token after `length`.

        Cells that have left the window are not in a snapshot, and llama.cpp reuses them for other tokens.
        """
        first = llama_cpp.llama_memory_seq_pos_min(self._memory, slot)
        return bool(first <= max(length - self._window + 1, 0))

    def _decode(self, entries: list[_Entry]) -> list[tuple[int, int, RawLogits]]:
        return list(self._outputs(entries))

    def _score(self, entries: list[_Entry], ids: list[int]) -> list[float]:
        return [raw_candidates(row).quick_surprise(ids[at + 1]) for _, at, row in self._outputs(entries)]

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


def cells_for(weights: Weights, slots: int, length: int, shared: int) -> int:
    """A recurrent or sliding-window cache may refuse a copy, and each slot then needs the whole text."""
    if weights.is_recurrent or llama_cpp.llama_model_n_swa(weights.handle):
        return slots * length
    return shared + slots * (length - shared)


def _state_call(name: str, flags: int, *arguments: object) -> int:
    """One of the `llama_state_seq_` functions. Older llama.cpp has no flags, and always takes the whole."""
    with listening():
        if with_flags := getattr(llama_cpp, f"llama_state_seq_{name}_ext", None):
            return int(with_flags(*arguments, flags))
        return int(getattr(llama_cpp, f"llama_state_seq_{name}")(*arguments))


def _free(context: object, batch: object, _weights: Weights, process: int) -> None:
    """Holding the weights until now keeps them alive for as long as the context is."""
    if os.getpid() == process:  # a fork must leave its parent's GPU alone
        llama_cpp.llama_batch_free(batch)
        llama_cpp.llama_free(context)


def _after_fork() -> None:
    """A lock that another thread held is never released in the child, and that thread's work is half done."""
    for context in _CONTEXTS:
        context._forked_in_use |= not context.lock.acquire(blocking=False)
        context.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
