"""Record the distributions that llama-server draws from, for command lines and requests, on a tiny model.

Put llama-server on PATH (conda-forge's llama.cpp has it), and run:
    python -m tests.engines.reference.record_llama_server
"""

import json
import shlex
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import lab
from tests.support import llama_server
from tests.support.checkpoints import write_tiny_gguf

PROMPT = [257, *b"no, no, no: ha ha ha h"]
# llama-server b9222 drops the flags -l and --dry-sequence-breaker, so only requests set those.
# This bias goes with each, and favours whole characters.
BIAS = [[97, 7], [32, 6], [104, 6], [258, 6]]
COMMANDS = [
    "",
    "--temp 1.5 --top-k 12 --top-p 0.8 --min_p 0.1",
    "--samplers 'temperature;min_p;top_k' --temp 2 --min-p 0.3 --top-p 0.1",
    "--sampling-seq tyx --temp 1.4 --typical 0.6 --xtc-probability 1 --xtc-threshold 0.04",
    "--repeat-penalty 1.2 --frequency-penalty 0.3 --repeat-last-n 9",
    "--dry-multiplier 0.4 --dry-base 1.3 --top-nsigma 2.5",
    "--dry-multiplier 0.4 --ignore-eos",
    "--dynatemp-range 0.6 --dynatemp-exp 2 --temp 1",
    "--samplers 'adaptive_p;min_p' --adaptive-target 0.1 --min-p 0.2",
    "--mirostat 2 --mirostat-ent 2.5 --temp 1.3 --top-k 2 --repeat-penalty 2",
    "--mirostat 1 --mirostat-ent 2 --temp 0.9",
]
REQUESTS = [
    {"samplers": ["top_p", "temperature"], "top_p": 0.1, "min_keep": 6, "temperature": 2},
    {"logit_bias": [["ha", 8], [32, 7], [104, False]], "samplers": "kt", "top_k": 5},
    {"logit_bias": {"97": 7, "no": 8}, "presence_penalty": 1},
]
CHAINS = [
    "Temperature(2) | MinP(0.3)",
    "Dry(0.5, breakers=['\\n', '\"', \"'\", ' h']) | TopNSigma(2) | TopK(9)",
    "TopK(20) | Dry(0.2) | Penalties(1.1, presence=0.5) | TopP(0.9)",
    "Mirostat2(3)",
]


@contextmanager
def server(model, flags):
    with llama_server.server(model, "-ctk", "f32", "-ctv", "f32", *shlex.split(flags)) as address:
        yield f"{address}/completion"


def distribution(url, request):
    """Only whole ASCII characters can be drawn: the server holds back a step that ends inside one."""
    body = {
        "prompt": PROMPT,
        "n_predict": 1,
        "n_probs": 260,
        "post_sampling_probs": True,
        "cache_prompt": False,
        "logit_bias": BIAS,
    }
    for seed in range(200):
        with suppress(KeyError, IndexError, OSError):
            reply = json.load(
                urllib.request.urlopen(url, json.dumps(body | request | {"seed": seed}).encode())
            )
            return {
                top["id"]: round(top["prob"], 6) for top in reply["completion_probabilities"][0]["top_probs"]
            }
    raise RuntimeError(f"{url} gave no probabilities for {request}")


with tempfile.TemporaryDirectory() as folder:
    model = write_tiny_gguf(Path(folder))
    rows = [{"made_by": llama_server.version(), "prompt": PROMPT, "bias": BIAS}]
    for flags in COMMANDS:
        with server(model, flags) as url:
            rows.append({"flags": flags, "probs": distribution(url, {})})
    for chain in (chain for chain in CHAINS if "breakers" not in chain):
        with server(model, flags := lab.to_engine(chain, "llama.cpp")) as url:
            rows.append({"chain": chain, "flags": flags, "probs": distribution(url, {})})
    with server(model, "") as url:
        rows += [{"request": request, "probs": distribution(url, request)} for request in REQUESTS]
        for chain in CHAINS:
            request = lab.to_engine(chain, "llama-server")
            rows.append({"chain": chain, "request": request, "probs": distribution(url, request)})
llama_server.write_lines(Path(__file__).with_name("llama_server.jsonl"), rows)
