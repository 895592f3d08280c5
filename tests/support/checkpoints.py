"""A tiny Llama with random weights, saved as transformers would save it."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from lab.model.sources.convert.checkpoint import Checkpoint
from lab.model.sources.convert.writer import convert

WIDTH, HIDDEN, VOCABULARY = 64, 96, 260
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "num_hidden_layers": 1,
    "max_position_embeddings": 128,
    "vocab_size": VOCABULARY,
    "bos_token_id": 257,
    "eos_token_id": 258,
}
SHAPES = {
    "model.embed_tokens": (VOCABULARY, WIDTH),
    "lm_head": (VOCABULARY, WIDTH),
    "model.norm": (WIDTH,),
    "model.layers.0.input_layernorm": (WIDTH,),
    "model.layers.0.post_attention_layernorm": (WIDTH,),
    "model.layers.0.self_attn.q_proj": (WIDTH, WIDTH),
    "model.layers.0.self_attn.k_proj": (WIDTH // 2, WIDTH),
    "model.layers.0.self_attn.v_proj": (WIDTH // 2, WIDTH),
    "model.layers.0.self_attn.o_proj": (WIDTH, WIDTH),
    "model.layers.0.mlp.gate_proj": (HIDDEN, WIDTH),
    "model.layers.0.mlp.up_proj": (HIDDEN, WIDTH),
    "model.layers.0.mlp.down_proj": (WIDTH, HIDDEN),
}


def byte_alphabet():
    """Byte-level BPE writes each unprintable byte as the next free character from U+0100."""
    spare = iter(range(256, 512))
    return [chr(byte if chr(byte).isprintable() and byte != 32 else next(spare)) for byte in range(256)]


def write_checkpoint(folder, shards=1, config=None, tokenizer=None, extra_tensors=None):
    folder.mkdir(parents=True, exist_ok=True)
    special = [
        {"id": 257, "content": "<s>", "special": True},
        {"id": 258, "content": "</s>", "special": True},
    ]
    vocabulary = {text: token for token, text in enumerate([*byte_alphabet(), "ab"])}
    descriptions = {
        "config.json": CONFIG | (config or {}),
        "tokenizer.json": {
            "model": {"type": "BPE", "vocab": vocabulary, "merges": [["a", "b"]]},
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            "added_tokens": special,
        }
        | (tokenizer or {}),
        "tokenizer_config.json": {
            "add_bos_token": True,
            "chat_template": "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}",
        },
    }
    random = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": random.normal(0, 0.3, shape).astype(ml_dtypes.bfloat16)
        for name, shape in SHAPES.items()
    }
    tensors |= extra_tensors or {}
    files = (
        [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
        if shards > 1
        else ["model.safetensors"]
    )
    places = {name: files[index % shards] for index, name in enumerate(tensors)}
    for file in files:
        save_file({name: tensor for name, tensor in tensors.items() if places[name] == file}, folder / file)
    if shards > 1:
        descriptions["model.safetensors.index.json"] = {"weight_map": places}
    for name, content in descriptions.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def write_tiny_gguf(folder):
    convert(Checkpoint(write_checkpoint(folder / "source"), "tiny"), folder / "tiny.gguf", "f32")
    return folder / "tiny.gguf"


def rewrite_gguf(source, target, tensors_per_file=0, changes=None):
    """A copy of a GGUF file: split into parts, or with other metadata."""
    import gguf

    reader = gguf.GGUFReader(source)
    fields = {key: field for key, field in reader.fields.items() if not key.startswith("GGUF.")}
    values = {key: field.contents() for key, field in fields.items()} | (changes or {})
    writer = gguf.GGUFWriter(target, values.pop("general.architecture"), split_max_tensors=tensors_per_file)
    for key, value in values.items():
        types = fields[key].types[:2] if key in fields else [gguf.GGUFValueType.get_type(value)]
        writer.add_key_value(key, value, *types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target
