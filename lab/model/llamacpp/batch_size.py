"""How many texts to decode at once, from what llama.cpp allocates and what is free on each device."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass

from lab.errors import ModelError
from lab.model.host_memory import free_host_memory
from lab.model.llamacpp.context import BATCH_TOKENS, LlamaContext, cells_for
from lab.model.llamacpp.native import llama_cpp
from lab.model.llamacpp.weights import HOST, Weights

_CPU_SLOTS, _GPU_SLOTS = 64, 128  # the most that are worth batching; on a GPU, two groups take turns
# In a small context the attention masks fit in a buffer that the logits need anyway, so they don't show.
_MASK_BYTES_PER_TOKEN = 4 * BATCH_TOKENS
_OUR_ROWS_PER_SLOT = 2  # of logits: from this decode and the last


@dataclass(frozen=True)
class Cost:
    """The bytes that a context takes on one device."""

    fixed: float
    per_slot: float
    """Recurrent state, and a row of logits."""
    per_token: float
    """Keys and values."""

    def of(self, slots: int, length: float) -> float:
        return self.fixed + slots * (self.per_slot + length * self.per_token)


def measure_costs(weights: Weights) -> dict[str, Cost]:
    """By device, from three small contexts: one, then one with more tokens, then with more slots as well."""
    small = _allocated(weights, 1, BATCH_TOKENS)
    longer = _allocated(weights, 1, 2 * BATCH_TOKENS)
    wider = _allocated(weights, 2, BATCH_TOKENS)
    costs = {}
    for device in wider:
        per_token = max(longer[device] - small[device], 0) / BATCH_TOKENS
        per_slot = max(wider[device] - longer[device], 0)
        fixed = small[device] - per_slot - BATCH_TOKENS * per_token
        masks = _MASK_BYTES_PER_TOKEN if per_token else 0
        costs[device] = Cost(fixed, per_slot, per_token + masks)
    return costs


def _allocated(weights: Weights, slots: int, length: int) -> Counter[str]:
    context = LlamaContext(weights, slots, length, threads=1)
    context.close()
    return context.allocated


def free_memory(weights: Weights, processes: int) -> dict[str, int]:
    """By device. The host's is shared among that many processes, and must keep the mapped weights."""
    free = {gpu.name: gpu.free_and_total_memory()[0] for gpu in weights.gpus}
    return free | {HOST: (free_host_memory() - weights.mapped_bytes) // processes}


class BatchSizer:
    def __init__(self, weights: Weights, vocabulary_size: int) -> None:
        self._weights, self._row_bytes = weights, 4 * vocabulary_size
        self._costs: dict[str, Cost] | None = None

    def slots(self, length: int, processes: int) -> int:
        """The most that take no more than half of what is free on any device.

        It is a power of two, so that small changes in free memory seldom change it.
        """
        try:
            self._costs = self._costs or measure_costs(self._weights)
        except ModelError:  # two slots don't fit, or the batch's own context will say what is wrong
            return 1
        if not self._costs:
            warnings.warn(
                "Can't tell from llama.cpp's log how much memory a batch takes, so texts are generated one "
                "at a time. Choose a number with parallel=.",
                stacklevel=4,
            )
            return 1
        free = free_memory(self._weights, processes)
        slots = _GPU_SLOTS if self._weights.gpus else _CPU_SLOTS
        while slots > 1 and not self._fits(self._costs, slots, length, free):
            slots //= 2
        return slots

    def most(self, length: int, shared: int) -> int:
        """Like `slots`, up to llama.cpp's own limit, for texts whose first `shared` tokens are the same."""
        limit = int(llama_cpp.llama_max_parallel_sequences())
        try:
            costs = self._costs = self._costs or measure_costs(self._weights)
        except ModelError:
            return 1
        free = free_memory(self._weights, processes=1)
        for slots in range(limit, 1, -1):
            if self._fits(costs, slots, cells_for(self._weights, slots, length, shared) / slots, free):
                return slots
        return 1

    def _fits(self, costs: dict[str, Cost], slots: int, length: float, free: dict[str, int]) -> bool:
        needed = {device: costs[device].of(slots, length) if device in costs else 0 for device in free}
        needed[HOST] += slots * _OUR_ROWS_PER_SLOT * self._row_bytes
        needed[HOST] += math.fsum(needed[gpu.name] for gpu in self._weights.gpus if gpu.shares_host_memory)
        return all(needed[device] <= free[device] / 2 for device in free)
