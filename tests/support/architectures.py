"""GGUF files of real architectures with random weights, each under 1 MB.

Shapes are in llama.cpp's order, inputs first, as its `src/models/` lists them.
"""

from importlib import metadata

import gguf
import numpy as np
import pytest

WIDTH, HEADS, HEAD, EXPERTS = 64, 2, 32, 4
WINDOW = 24  # short, so that a short text passes it
SQUARE, VECTOR = (WIDTH, WIDTH), (WIDTH,)
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *map(chr, range(33, 127))]

ATTENTION_SETTINGS = {
    "feed_forward_length": WIDTH,
    "attention.head_count": HEADS,
    "attention.head_count_kv": HEADS,
    "attention.key_length": HEAD,
    "attention.value_length": HEAD,
}
ATTENTION = {f"attn_{name}.weight": SQUARE for name in ("q", "k", "v", "output")}
QK_NORMS = {"attn_q_norm.weight": (HEAD,), "attn_k_norm.weight": (HEAD,)}
FEED_FORWARD = {f"ffn_{name}.weight": SQUARE for name in ("gate", "up", "down")}


def norms(*names):
    return {f"{name}_norm.weight": VECTOR for name in names}


def llama():
    return ATTENTION_SETTINGS, [ATTENTION | FEED_FORWARD | norms("attn", "ffn")] * 2


def gemma3():
    """Five layers with a sliding window, and one without."""
    layer = ATTENTION | QK_NORMS | FEED_FORWARD | norms("attn", "ffn", "post_attention", "post_ffw")
    return ATTENTION_SETTINGS | {"attention.sliding_window": WINDOW}, [layer] * 6


def gpt_oss():
    """A mixture of experts, with a sliding window in every other layer."""
    layer = ATTENTION | norms("attn", "post_attention")
    layer |= {"attn_sinks.weight": (HEADS,), "attn_output.bias": VECTOR}
    layer |= {"ffn_gate_inp.weight": (WIDTH, EXPERTS), "ffn_gate_inp.bias": (EXPERTS,)}
    for name in ("gate", "up", "down"):
        layer |= {f"ffn_{name}_exps.weight": (*SQUARE, EXPERTS), f"ffn_{name}_exps.bias": (WIDTH, EXPERTS)}
    # Every expert is used, since a rounding error that changed the choice of one would change the logits.
    experts = {"expert_count": EXPERTS, "expert_used_count": EXPERTS, "expert_feed_forward_length": WIDTH}
    return ATTENTION_SETTINGS | experts | {"attention.sliding_window": WINDOW}, [layer] * 2


def lfm2():
    """A hybrid of short convolutions and attention."""
    shared = FEED_FORWARD | norms("attn", "ffn")
    convolution = shared | {
        "shortconv.conv.weight": (3, WIDTH),
        "shortconv.in_proj.weight": (WIDTH, 3 * WIDTH),
        "shortconv.out_proj.weight": SQUARE,
    }
    settings = ATTENTION_SETTINGS | {"attention.head_count_kv": [0, 0, HEADS, 0], "shortconv.l_cache": 3}
    return settings, [convolution, convolution, shared | ATTENTION | QK_NORMS, convolution]


def qwen35():
    """A hybrid of gated delta nets and attention."""
    shared = FEED_FORWARD | norms("attn", "post_attention")
    delta_net = shared | {
        "attn_qkv.weight": (WIDTH, 3 * WIDTH),
        "attn_gate.weight": SQUARE,
        "ssm_conv1d.weight": (4, 3 * WIDTH),
        "ssm_dt.bias": (HEADS,),
        "ssm_a": (HEADS,),
        "ssm_beta.weight": (WIDTH, HEADS),
        "ssm_alpha.weight": (WIDTH, HEADS),
        "ssm_norm.weight": (HEAD,),
        "ssm_out.weight": SQUARE,
    }
    attention = shared | ATTENTION | QK_NORMS | {"attn_q.weight": (WIDTH, 2 * WIDTH)}
    settings = ATTENTION_SETTINGS | {
        "rope.dimension_sections": [4, 2, 2, 0],
        "rope.dimension_count": 16,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": WIDTH,
        "ssm.state_size": HEAD,
        "ssm.time_step_rank": HEADS,
        "ssm.group_count": HEADS,
    }
    return settings, [delta_net] * 3 + [attention]


def mamba():
    """Recurrent, with no attention."""
    inner, state, rank = 2 * WIDTH, 16, 4
    layer = norms("attn") | {
        "ssm_in.weight": (WIDTH, 2 * inner),
        "ssm_conv1d.weight": (4, inner),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (inner, rank + 2 * state),
        "ssm_dt.weight": (rank, inner),
        "ssm_dt.bias": (inner,),
        "ssm_a": (state, inner),
        "ssm_d": (inner,),
        "ssm_out.weight": (inner, WIDTH),
    }
    settings = {
        "feed_forward_length": 0,
        "attention.head_count": 0,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": inner,
        "ssm.state_size": state,
        "ssm.time_step_rank": rank,
    }
    return settings, [layer] * 2


ARCHITECTURES = {
    "llama": llama,
    "gemma3": gemma3,
    "gpt-oss": gpt_oss,
    "lfm2": lfm2,
    "qwen35": qwen35,
    "mamba": mamba,
}


def write_architecture(name, folder, vocabulary_size=None):
    if name in ("gpt-oss", "lfm2", "qwen35") and metadata.version("llama-cpp-python") == "0.3.16":
        pytest.skip(f"this llama.cpp can't load today's {name} files")
    settings, layers = ARCHITECTURES[name]()
    writer = gguf.GGUFWriter(path := folder / f"{name}.gguf", name)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(len(layers))
    writer.add_layer_norm_rms_eps(1e-5)
    for key, value in settings.items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{name}.{key}", value)
    tokens = TOKENS + [f"w{number}" for number in range(len(TOKENS), vocabulary_size or 0)]
    _add_vocabulary(writer, tokens)

    shapes = dict.fromkeys(["token_embd.weight", "output.weight"], (WIDTH, len(tokens)))
    shapes |= norms("token_embd" if name == "lfm2" else "output")
    for number, layer in enumerate(layers):
        shapes |= {f"blk.{number}.{tensor}": shape for tensor, shape in layer.items()}
    random = np.random.default_rng(0)
    for tensor, shape in shapes.items():
        writer.add_tensor(tensor, _values(tensor, shape, random).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer, tokens):
    kind = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kind.UNKNOWN, *[kind.CONTROL] * 2, *[kind.BYTE] * 256, *[kind.NORMAL] * (len(tokens) - 259)]
    )
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def _values(tensor, shape, random):
    if "norm" in tensor:
        return np.ones(shape[::-1])
    values = random.normal(size=shape[::-1]) / np.sqrt(shape[0])
    if tensor.endswith("ssm_a"):  # a rate of decay
        return -np.abs(values)
    return 2 * values if tensor == "output.weight" else values
