"""What llama.cpp and llama-cpp-python do by themselves. None of the lab's code runs in the timed parts."""

import ctypes
import time
from contextlib import contextmanager
from itertools import islice

import llama_cpp
import numpy as np

from benchmarks.timing import seconds
from lab.model.llamacpp.decoding_thread import call

BATCH = 512
ENTRY = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


@contextmanager
def bare_context(model, sequences, length):
    """A function that decodes entries of sequence, position, token and whether its logits are wanted.

    With `shared`, the tokens then belong to every sequence.
    """
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_seq_max, options.kv_unified = max(sequences * length, BATCH), sequences, True
    options.n_batch = options.n_ubatch = BATCH
    options.n_threads = options.n_threads_batch = model.threads
    context = llama_cpp.llama_init_from_model(model._weights.handle, options)
    batch = llama_cpp.llama_batch_init(BATCH, 0, 1)

    def decode(entries, shared=False):
        for first in range(0, len(entries), BATCH):
            batch.n_tokens = len(part := entries[first : first + BATCH])
            for index, (sequence, position, token, wanted) in enumerate(part):
                batch.token[index], batch.pos[index], batch.logits[index] = token, position, wanted
                batch.n_seq_id[index], batch.seq_id[index][0] = 1, sequence
            assert llama_cpp.llama_decode(context, batch) == 0
        llama_cpp.llama_synchronize(context)
        for other in range(1, sequences if shared else 1):
            llama_cpp.llama_memory_seq_cp(llama_cpp.llama_get_memory(context), 0, other, -1, -1)

    try:
        yield decode
    finally:
        llama_cpp.llama_batch_free(batch)
        llama_cpp.llama_free(context)


def bare_passes(model, prompts, texts, share_the_prompt=False):
    """Decodes the prompts, and then the texts side by side, with no sampling. It yields after each pass."""
    length = max(len(prompt) + len(text) for prompt, text in zip(prompts, texts, strict=True))
    with bare_context(model, len(prompts), length) as decode:
        yield decode(
            [
                (sequence, at, token, at == len(prompt) - 1)
                for sequence, prompt in enumerate(prompts[:1] if share_the_prompt else prompts)
                for at, token in enumerate(prompt)
            ],
            share_the_prompt,
        )
        for step in range(max(map(len, texts)) - 1):  # a text's last token is never decoded
            going = [(at, text) for at, text in enumerate(texts) if step < len(text) - 1]
            yield decode([(at, len(prompts[at]) + step, text[step], True) for at, text in going])


def bare_seconds(passes, count):
    """For the next passes. They run on the lab's thread, since a second OpenMP team would slow both sides."""
    return call(seconds, lambda: list(islice(passes, count)))


def llama_loop(model, prompts, max_tokens):
    """Tokens a second from one `create_completion` after another, with its default sampling."""
    sizes = {"n_threads": model.threads, "n_threads_batch": model.threads, "n_gpu_layers": -1, "n_ctx": 512}
    llama = llama_cpp.Llama(str(model.path), verbose=False, seed=0, **sizes)
    started = time.perf_counter()
    replies = [llama.create_completion(prompt, max_tokens=max_tokens) for prompt in prompts]
    spent = time.perf_counter() - started
    llama.close()
    return sum(reply["usage"]["completion_tokens"] for reply in replies) / spent


def native_seconds(sampler, rows, tokens=None):
    """In `llama_sampler_apply` alone. The sampler is freed."""
    spent, entries = 0.0, np.zeros(len(rows[0]), ENTRY)
    for step, row in enumerate(rows):
        entries["id"], entries["logit"] = np.arange(len(row)), row
        data = entries.ctypes.data_as(llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data=data, size=len(row), selected=-1, sorted=False)
        started = time.perf_counter()
        llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
        spent += time.perf_counter() - started
        if tokens:
            llama_cpp.llama_sampler_accept(sampler, tokens[step])
    llama_cpp.llama_sampler_free(sampler)
    return spent
