"""Resolving `$ref` within one document. Nothing is fetched.

A plain path such as `#/$defs/name` needs no library, so it works in a browser too. Ids and anchors are left
to `referencing`, which has a compiled part.
"""

from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from operator import getitem
from typing import Any
from urllib.parse import unquote, urljoin

from lab.errors import shorten
from lab.grammar.schema.subschema import Subschema

_MAX_URI_CHARACTERS = 200_000_000
_MALFORMED = (AttributeError, TypeError, ValueError)  # the library assumes that a schema is valid


class OtherDocument(Exception):
    """A reference leads out of the document. The message is a clause."""


class References:
    """Finds the subschema that each `$ref` of a document refers to."""

    def __init__(self, root: Subschema) -> None:
        self._root = root
        self._parents: dict[int, tuple[Any, str | int]] = {}
        """By the `id()` of each object and array: its container, and its key there."""
        uris = self._index()
        if len(uris) * sum(map(len, uris)) > _MAX_URI_CHARACTERS:  # each is joined to those around it
            raise root.refusal("$id", "there are too many, or they are too long. Remove the nested ones")

    def target(self, source: Subschema) -> Subschema:
        """The subschema that the `$ref` of `source` refers to."""
        reference = source.schema["$ref"]
        _, *enclosing = accumulate(self._keys_to(source.schema), getitem, initial=self._root.schema)
        try:
            if reference.partition("/")[0] == "#" and not any(map(_id_of, enclosing)):
                found = _at_pointer(self._root.schema, reference)
            else:
                found = self._looked_up(source, enclosing)
        except (LookupError, *_MALFORMED):
            raise source.refusal("$ref", f"there is nothing at {shorten(repr(reference))}") from None
        if isinstance(found, dict):
            keys = self._keys_to(found)
            return self._root.child(*keys) if keys else self._root
        return Subschema(reference, found, self._root)

    def _looked_up(self, source: Subschema, enclosing: list[Any]) -> Any:
        from referencing.exceptions import InvalidAnchor, NoSuchAnchor, PointerToNowhere, Unresolvable

        resolver, reference = self._resolver, source.schema["$ref"]
        shown = shorten(repr(reference))
        try:
            for schema in enclosing:
                resolver = resolver.in_subresource(self._specification.create_resource(schema))
            return resolver.lookup(reference).contents
        except (NoSuchAnchor, InvalidAnchor):
            raise source.refusal("$ref", f"there is no $anchor for {shown}") from None
        except PointerToNowhere:
            raise LookupError from None
        except Unresolvable:
            raise OtherDocument(f"{shown} is not a path in this document, such as #/$defs/name") from None

    @cached_property
    def _specification(self) -> Any:
        from referencing import Anchor, Specification
        from referencing.jsonschema import DRAFT202012

        def plain_anchors(_: Any, schema: Any) -> list[Anchor[Any]]:
            """Without `$dynamicAnchor`, whose meaning depends on the route to it."""
            return [anchor for anchor in DRAFT202012.anchors_in(schema) if isinstance(anchor, Anchor)]

        return Specification(  # type: ignore[call-arg]
            name="draft 2020-12, with older drafts' ids tolerated",
            id_of=_id_of,
            subresources_of=DRAFT202012.subresources_of,
            anchors_in=plain_anchors,
            maybe_in_subresource=lambda segments, resolver, subresource: resolver,  # `target` finds the base
        )

    @cached_property
    def _resolver(self) -> Any:
        from referencing import Registry

        resource = self._specification.create_resource(self._root.schema)
        uri = resource.id() or ""
        # A registry with no `retrieve` function knows only the resources that it is given.
        registry: Registry[Any] = Registry().with_resource(uri, resource)
        with suppress(*_MALFORMED):  # pointers work without an index of ids and anchors
            registry = registry.crawl()
            registry = registry.with_resource(urljoin(uri, uri), resource)  # a relative $id, used as a $ref
        return registry.resolver_with_root(resource)

    def _index(self) -> list[str]:
        """Record the parent of each object and array, since the library gives no paths. Returns the ids."""
        uris, waiting = [], [self._root.schema]
        while waiting:
            container = waiting.pop()
            if uri := _id_of(container):
                uris.append(uri)
            for key, value in container.items() if isinstance(container, dict) else enumerate(container):
                if isinstance(value, dict | list):
                    self._parents[id(value)] = container, key
                    waiting.append(value)
        return uris

    def _keys_to(self, schema: Any) -> list[str | int]:
        keys = []
        while schema is not self._root.schema:
            schema, key = self._parents[id(schema)]
            keys.append(key)
        return keys[::-1]


def _id_of(schema: Any) -> str | None:
    """The `$id` that gives a schema its own base URI. Older drafts' `"$id": "#name"` doesn't."""
    uri = schema.get("$id") if isinstance(schema, dict) else None
    return uri if isinstance(uri, str) and uri and not uri.startswith("#") else None


def _at_pointer(document: Any, pointer: str) -> Any:
    """What a JSON Pointer in a URI's fragment leads to (RFC 6901)."""
    for key in unquote(pointer).split("/")[1:]:
        document = document[
            int(key) if isinstance(document, list) else key.replace("~1", "/").replace("~0", "~")
        ]
    return document
