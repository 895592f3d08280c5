"""Writing a checkpoint as one GGUF file."""

import math
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Encoding
from tqdm.auto import tqdm

from lab.errors import ModelError
from lab.model.sources.convert.architectures import Tensor
from lab.model.sources.convert.checkpoint import Checkpoint

_FILE_TYPES = {
    "q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "f16": gguf.LlamaFileType.MOSTLY_F16,
    "f32": gguf.LlamaFileType.ALL_F32,
}


def convert(checkpoint: Checkpoint, target: Path, dtype: str) -> None:
    layout = checkpoint.layout
    with closing(gguf.GGUFWriter(target, layout.architecture)) as writer:
        writer.add_name(checkpoint.title)
        writer.add_file_type(_FILE_TYPES[dtype])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        for key, value in layout.settings.items():
            add = writer.add_float32 if isinstance(value, float) else writer.add_uint32
            add(f"{layout.architecture}.{key}", value)
        _add_vocabulary(writer, checkpoint)
        sizes = {tensor: _size(tensor, _encoding(tensor, dtype)) for tensor in layout.tensors}
        for tensor, size in sizes.items():
            writer.add_tensor_info(
                tensor.target, tensor.shape, np.dtype(np.float32), size, _encoding(tensor, dtype)
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        title = f"Converting {checkpoint.title} to {dtype}"
        with tqdm(desc=title, total=sum(sizes.values()), unit="B", unit_scale=True) as bar:
            for tensor, weight in checkpoint.weights():
                writer.write_tensor_data(
                    gguf.quantize(np.ascontiguousarray(weight), _encoding(tensor, dtype))
                )
                bar.update(sizes[tensor])


def _encoding(tensor: Tensor, dtype: str) -> Encoding:
    """llama.cpp wants what it adds or scales by in float32, and q8_0 needs rows of whole blocks."""
    if dtype == "f32" or len(tensor.shape) == 1 or tensor.target == "position_embd.weight":
        return Encoding.F32
    block, _ = gguf.GGML_QUANT_SIZES[Encoding.Q8_0]
    quantised = dtype == "q8_0" and tensor.quantisable and tensor.shape[-1] % block == 0
    return Encoding.Q8_0 if quantised else Encoding.F16


def _size(tensor: Tensor, encoding: Encoding) -> int:
    return int(math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, encoding)))


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    tokens = checkpoint.tokens
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(tokens.pre_tokenizer)
    writer.add_token_list(tokens.texts)
    writer.add_token_types(tokens.types)
    try:  # the merges, the special tokens and the chat template
        special = gguf.SpecialVocab(checkpoint.folder, load_merges=True, n_vocab=len(tokens.texts))
    except ValueError as error:
        raise ModelError(f"The tokenizer files in {checkpoint.folder} are damaged: {error}.") from error
    special.add_to_gguf(writer, quiet=True)
