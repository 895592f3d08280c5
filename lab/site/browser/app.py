"""Starts the workbench in the site's worker, and joins it to static/worker.js and static/llama.js."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pyodide.ffi import JsException, to_js

from lab.errors import ModelError
from lab.model.protocol import RawLogits
from lab.plugins import load_plugins, toys_in
from lab.site.browser.keeping import StoredWork
from lab.site.browser.missing import MissingPackages
from lab.site.browser.model import BrowserModel
from lab.site.browser.scheduler import WorkerScheduler
from lab.site.browser.workbench import SiteWorkbench
from lab.site.model_card import ModelCard, Recording
from lab.site.tours import Scene
from lab.widgets import scheduler


class App:
    def __init__(self, folder: str, worker: Any, saved: str | None = None) -> None:
        """`folder` holds what the build wrote, and `saved` is the work that the browser has kept."""
        data = Path(folder)
        settings = json.loads((data / "settings.json").read_bytes())
        sys.meta_path.append(MissingPackages)
        plugins = load_plugins(str(data / name) for name in settings["plugins"])
        toys = {name: toy for plugin in plugins for name, toy in toys_in(plugin).items()}

        def post(message: str, buffers: Sequence[bytes]) -> None:
            worker.post(message, to_js(list(buffers)))

        self._scheduler = WorkerScheduler()
        scheduler.DEFAULT = lambda: self._scheduler
        self._model = BrowserModel(ModelCard.load(data), Recording.load(data), worker.reportDecoding)
        file = StoredWork(saved, worker.store, worker.keepAside)
        self._bench = SiteWorkbench(self._model, Scene(**settings["opening"]), toys, file)
        self._bench.connect(post)

    def receive(self, event: str) -> None:
        self._bench.receive(json.loads(event))

    def work(self) -> bool:
        return self._scheduler.work()

    def model_arrived(self, llama: Any) -> None:
        self._bench.model_arrived(_Llama(llama))


class _Llama:
    def __init__(self, llama: Any) -> None:
        self._llama = llama
        self.batch: int = llama.batch

    def tokenize(self, text: str) -> list[int]:
        return list(self._call("tokenize", text).to_py())

    def truncate(self, length: int) -> int:
        return int(self._call("truncate", length))

    def append(self, tokens: list[int], wants_logits: bool) -> None:
        self._call("append", to_js(tokens), wants_logits)

    def logits(self) -> RawLogits:
        row = np.empty(self._llama.vocabularySize, dtype=np.float32)
        self._call("logits").assign_to(row)
        return row

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self._llama, method)(*arguments)
        except JsException as error:
            raise ModelError(
                f"The model failed, perhaps for lack of memory: {error.message} Close other tabs, and reload "
                "this page. Your work comes back."
            ) from None
