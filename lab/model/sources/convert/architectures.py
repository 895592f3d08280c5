"""How each architecture's settings and tensors are written in GGUF."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Config = Mapping[str, Any]
Weight = NDArray[np.float32]


class Unsupported(Exception):
    """Something in a checkpoint that the converter doesn't implement. The message names it."""


@dataclass(frozen=True)
class Tensor:
    source: str
    """Its name in the checkpoint."""
    target: str
    """Its name in GGUF."""
    shape: tuple[int, ...]
    """In GGUF, outermost dimension first."""
    arrange: Callable[[Weight], Weight] = lambda weight: weight
    quantisable: bool = True


@dataclass(frozen=True)
class Layout:
    architecture: str
    settings: dict[str, int | float]
    tensors: list[Tensor]
    ignored: re.Pattern[str]
    """Buffers that hold no learned weights, and copies of tied ones."""


def _require(config: Config, **usual: object) -> None:
    for key, value in usual.items():
        if config.get(key, value) != value:
            raise Unsupported(f"it sets {key} to {config[key]!r}")


def _llama(config: Config) -> Layout:
    _require(config, hidden_act="silu", attention_bias=False, mlp_bias=False, rope_interleaved=False)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if (kind := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise Unsupported(f"it uses rope scaling ({kind})")
    width, hidden, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    shared_heads = config.get("num_key_value_heads") or heads
    head_width = config.get("head_dim") or width // heads
    queries, keys, embedding = heads * head_width, shared_heads * head_width, (config["vocab_size"], width)

    def interleave(weight: Weight) -> Weight:
        """transformers rotates a head's two halves against each other; llama.cpp rotates neighbours."""
        return weight.reshape(-1, 2, head_width // 2, width).swapaxes(1, 2).reshape(weight.shape)

    def block(source: str, target: str) -> Iterator[Tensor]:
        yield Tensor(f"{source}.input_layernorm.weight", f"{target}.attn_norm.weight", (width,))
        yield Tensor(
            f"{source}.self_attn.q_proj.weight", f"{target}.attn_q.weight", (queries, width), interleave
        )
        yield Tensor(
            f"{source}.self_attn.k_proj.weight", f"{target}.attn_k.weight", (keys, width), interleave
        )
        yield Tensor(f"{source}.self_attn.v_proj.weight", f"{target}.attn_v.weight", (keys, width))
        yield Tensor(f"{source}.self_attn.o_proj.weight", f"{target}.attn_output.weight", (width, queries))
        yield Tensor(f"{source}.post_attention_layernorm.weight", f"{target}.ffn_norm.weight", (width,))
        yield Tensor(f"{source}.mlp.gate_proj.weight", f"{target}.ffn_gate.weight", (hidden, width))
        yield Tensor(f"{source}.mlp.up_proj.weight", f"{target}.ffn_up.weight", (hidden, width))
        yield Tensor(f"{source}.mlp.down_proj.weight", f"{target}.ffn_down.weight", (width, hidden))

    tensors = [
        Tensor("embed_tokens.weight", "token_embd.weight", embedding),
        Tensor("norm.weight", "output_norm.weight", (width,)),
    ]
    if not config.get("tie_word_embeddings", False):
        tensors.append(Tensor("lm_head.weight", "output.weight", embedding))
    for layer in range(config["num_hidden_layers"]):
        tensors += block(f"layers.{layer}", f"blk.{layer}")
    settings = {
        "block_count": config["num_hidden_layers"],
        "context_length": config.get("max_position_embeddings", 2048),
        "embedding_length": width,
        "feed_forward_length": hidden,
        "attention.head_count": heads,
        "attention.head_count_kv": shared_heads,
        "attention.key_length": head_width,
        "attention.value_length": head_width,
        "attention.layer_norm_rms_epsilon": float(config.get("rms_norm_eps", 1e-6)),
        "rope.dimension_count": head_width,
        "rope.freq_base": float(rope.get("rope_theta") or config.get("rope_theta", 10_000)),
    }
    return Layout("llama", settings, tensors, re.compile(r"lm_head\.weight|.*\.rotary_emb\.inv_freq"))


def _gpt2(config: Config) -> Layout:
    _require(
        config,
        activation_function="gelu_new",
        scale_attn_weights=True,
        scale_attn_by_inverse_layer_idx=False,
        add_cross_attention=False,
    )
    width = config["n_embd"]
    hidden, embedding = config.get("n_inner") or 4 * width, (config["vocab_size"], width)

    def norm(source: str, target: str) -> Iterator[Tensor]:
        return (Tensor(f"{source}.{part}", f"{target}.{part}", (width,)) for part in ("weight", "bias"))

    def linear(source: str, target: str, outputs: int, inputs: int) -> Iterator[Tensor]:
        # GPT-2's Conv1D stores its matrix the other way round.
        yield Tensor(f"{source}.weight", f"{target}.weight", (outputs, inputs), np.transpose)
        yield Tensor(f"{source}.bias", f"{target}.bias", (outputs,))

    tensors = [
        # GPT-2's last hidden state has a few huge values, which 8-bit blocks in the output layer can't bear.
        Tensor("wte.weight", "token_embd.weight", embedding, quantisable=False),
        Tensor("wpe.weight", "position_embd.weight", (config["n_positions"], width)),
        *norm("ln_f", "output_norm"),
    ]
    if not config.get("tie_word_embeddings", True):
        tensors.append(Tensor("lm_head.weight", "output.weight", embedding, quantisable=False))
    for layer in range(config["n_layer"]):
        source, target = f"h.{layer}", f"blk.{layer}"
        tensors += norm(f"{source}.ln_1", f"{target}.attn_norm")
        tensors += linear(f"{source}.attn.c_attn", f"{target}.attn_qkv", 3 * width, width)
        tensors += linear(f"{source}.attn.c_proj", f"{target}.attn_output", width, width)
        tensors += norm(f"{source}.ln_2", f"{target}.ffn_norm")
        tensors += linear(f"{source}.mlp.c_fc", f"{target}.ffn_up", hidden, width)
        tensors += linear(f"{source}.mlp.c_proj", f"{target}.ffn_down", width, hidden)
    settings = {
        "block_count": config["n_layer"],
        "context_length": config["n_positions"],
        "embedding_length": width,
        "feed_forward_length": hidden,
        "attention.head_count": config["n_head"],
        "attention.layer_norm_epsilon": float(config.get("layer_norm_epsilon", 1e-5)),
    }
    return Layout("gpt2", settings, tensors, re.compile(r"lm_head\.weight|.*\.attn\.(masked_)?bias"))


def layout_of(config: Config) -> Layout:
    describe = {"llama": _llama, "gpt2": _gpt2}.get(config.get("model_type", ""))
    if describe is None:
        raise Unsupported(
            f"its architecture is {config.get('model_type')}, and the lab converts Llama and GPT-2"
        )
    if config.get("quantization_config"):
        raise Unsupported("its weights are already quantised for another engine")
    return describe(config)
