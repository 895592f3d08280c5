"""A GGUF file's vocabulary without its weights."""

from pathlib import Path
from weakref import WeakValueDictionary

from lab.model.llamacpp import crash_probe
from lab.model.llamacpp.tokenizer import Tokenizer
from lab.model.llamacpp.weights import Weights
from lab.model.sources import gguf_files
from lab.model.sources.converted_cache import fingerprint

_LOADED: WeakValueDictionary[str, Tokenizer] = WeakValueDictionary()


def load_vocabulary(path: Path) -> Tokenizer:
    path = gguf_files.checked(path)
    key = fingerprint([path])
    if (tokenizer := _LOADED.get(key)) is None:
        crash_probe.check_vocabulary(path)
        tokenizer = _LOADED[key] = Tokenizer(Weights(path, 0, None, vocabulary_only=True))
    return tokenizer
