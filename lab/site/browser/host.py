"""What the lab's widgets use of anywidget, for a page with no Jupyter. The site ships it under that name."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import traitlets

Post = Callable[[str, Sequence[bytes]], None]
"""Sends the page a message in JSON, with its binary buffers."""


class AnyWidget(traitlets.HasTraits):
    comm = "page"

    def __init__(self, **traits: Any) -> None:
        self._post: Post | None = None
        self._unsent: set[str] = set()
        self._holding = False
        super().__init__(**traits)
        self.observe(self._on_change)

    def connect(self, post: Post) -> None:
        """Send the page every trait now, and each change from now on."""
        self._post, self._unsent = post, set(self.trait_names(sync=True))
        self._send_traits()

    def on_msg(self, callback: Callable[[Any, Any, Any], None]) -> None:
        self._on_message = callback

    def receive(self, message: Any) -> None:
        self._on_message(self, message, [])

    def send(self, content: Any, buffers: Sequence[bytes] = ()) -> None:
        if self._post:
            self._post(json.dumps({"custom": content}), buffers)

    @contextmanager
    def hold_sync(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            self._send_traits()

    def _on_change(self, change: Any) -> None:
        if self.trait_metadata(change.name, "sync"):
            self._unsent.add(change.name)
        if not self._holding:
            self._send_traits()

    def _send_traits(self) -> None:
        if self._post and self._unsent:
            names, self._unsent = self._unsent, set()
            self._post(json.dumps({"traits": {name: getattr(self, name) for name in names}}), ())
