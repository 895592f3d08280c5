"""Record the texts that transformers writes with GPT-2 under guidance and under beam search.

Run it in an environment that has torch and transformers:
    python tests/generation/reference/record_transformers.py

The prompts are model-written.
"""

import json
from pathlib import Path

import torch
import transformers

MODEL, END = "openai-community/gpt2", 50256
GUIDED = [
    ("Today, a dragon flew over Paris, France,", None, {"guidance_scale": 1.5}),
    ("The best way to learn a language is", None, {"guidance_scale": 3.0}),
    ("The food was wonderful and the staff", "The food was awful and the staff", {"guidance_scale": 2.0}),
    ("A happy story:\nOne morning", "A sad story:\nOne morning", {"guidance_scale": 1.25}),
    ("In physics, the", "In cooking, the", {"guidance_scale": 0.5}),
    ("In physics, the", "In cooking, the", {"guidance_scale": 0.0}),
    ("My favourite animal is the", "My favourite", {"guidance_scale": 2.0, "repetition_penalty": 1.3}),
]
OPEN = ["I like walking by the river because", "The capital of France is", "def add(a, b):"]
ENDING = [
    "Follow us on Twitter and Facebook for more",
    "This material may not be published, broadcast, rewritten",
    "Let us know what you think in the comments",
]
SEARCHED = [
    *((prompt, {"num_beams": width}) for prompt, width in zip(OPEN, (2, 4, 8), strict=True)),
    *(
        (prompt, {"num_beams": width, "length_penalty": penalty})
        for prompt in ENDING
        for width, penalty in ((3, 1.0), (4, 0.0), (2, 2.0), (5, 0.6), (3, -1.0))
    ),
    (OPEN[0], {"num_beams": 3, "no_repeat_ngram_size": 1, "renormalize_logits": True}),
    (ENDING[0], {"num_beams": 3, "suppress_tokens": [13, 0], "renormalize_logits": True}),
]

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
network = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


def ids(text):
    return tokenizer(text, return_tensors="pt").input_ids


def generate(prompt, max_tokens, **settings):
    """The output, and each sequence's new tokens without the padding after its end."""
    given = ids(prompt)
    output = network.generate(
        given,
        attention_mask=torch.ones_like(given),
        max_new_tokens=max_tokens,
        pad_token_id=END,
        return_dict_in_generate=True,
        output_scores=True,
        **settings,
    )
    rows = output.sequences[:, given.shape[1] :].tolist()
    return output, [row[: row.index(END) + 1] if END in row else row for row in rows]


def guided(prompt, negative, settings, max_tokens=20):
    output, (tokens,) = generate(prompt, max_tokens, negative_prompt_ids=negative and ids(negative), **settings)
    chances = [round(float(scores[0].softmax(-1).max()), 5) for scores in output.scores]
    if negative:
        settings = settings | {"negative_prompt_ids": ids(negative).tolist()}
    given = {"prompt": prompt, "negative": negative, "settings": settings, "max_tokens": max_tokens}
    return given | {"tokens": tokens, "probabilities": chances}


def searched(prompt, settings, max_tokens=12):
    output, rows = generate(prompt, max_tokens, num_return_sequences=settings["num_beams"], **settings)
    return {"prompt": prompt, "settings": settings, "max_tokens": max_tokens} | {
        "sequences": rows,
        "texts": tokenizer.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False),
        "scores": [round(score, 5) for score in output.sequences_scores.tolist()],
    }


made_by = f"transformers {transformers.__version__}, torch {torch.__version__}, float32, CPU"
records = [{"made_by": made_by, "model": MODEL}]
records += [guided(*case) for case in GUIDED] + [searched(*case) for case in SEARCHED]
lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
Path(__file__).with_name("transformers.jsonl").write_text("".join(lines))
