"""Record what transformers makes of text.txt, and print how far the converted models are from it.

Run it in an environment that also has torch and transformers:
    python tests/model/reference/record.py

A whole distribution for each position would take 100 MB, so the files keep the log-probabilities
of each position's five leading tokens, and the perplexity. text.txt is model-written.
"""

import json
from pathlib import Path

import numpy as np
import torch
import transformers

import lab

HERE = Path(__file__).parent
MODELS = {"openai-community/gpt2": ["f32", "q8_0"], "HuggingFaceTB/SmolLM2-135M-Instruct": ["f16", "q8_0"]}
VERSIONS = f"transformers {transformers.__version__}, torch {torch.__version__}"
CHAT = [{"role": "user", "content": "Name a colour."}]


def perplexity(log_probs, tokens):
    return float(np.exp(-log_probs[np.arange(len(log_probs)), tokens[1:]].mean()))


for name, dtypes in MODELS.items():
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer((HERE / "text.txt").read_text(encoding="utf-8"), add_special_tokens=False).input_ids
    with torch.no_grad():
        network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        theirs = network(torch.tensor([tokens])).logits[0, :-1].double().log_softmax(-1).numpy()
    leading = np.argsort(-theirs, axis=1)[:, :5]
    record = {
        "made_by": f"record.py, {VERSIONS}, float32, CPU",
        "model": name,
        "chat": tokenizer.chat_template
        and tokenizer.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True),
        "perplexity": perplexity(theirs, tokens),
        "tokens": tokens,
        "leading_tokens": leading.tolist(),
        "leading_log_probs": np.take_along_axis(theirs, leading, axis=1).round(6).tolist(),
    }
    lines = ",\n".join(
        f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in record.items()
    )
    (HERE / f"{name.partition('/')[2]}.json").write_text(f"{{\n{lines}\n}}\n")

    for dtype in dtypes:
        model = lab.load(name, dtype=dtype)
        logits = np.array([model.logits(tokens[:end]) for end in range(1, len(tokens))])
        ours = torch.tensor(logits).double().log_softmax(-1).numpy()
        divergence = (np.exp(theirs) * (theirs - ours)).sum(axis=1).mean()
        print(
            f"{name} {dtype}: {len(tokens)} tokens, mean KL {divergence:.1e} nats, "
            f"perplexity {perplexity(ours, tokens):.3f} against {record['perplexity']:.3f}"
        )
