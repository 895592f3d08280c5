"""`if`, `dependentSchemas` and the `unevaluated` keywords, restated in simpler ones."""

from collections.abc import Iterator

from lab.grammar.schema.shapes.shape import Shape, item_keywords
from lab.grammar.schema.subschema import Subschema


def conditionals(part: Subschema) -> Iterator[Subschema]:
    """An `anyOf` for each condition of a subschema: either it holds and so does what follows, or not."""
    schema = part.schema
    if "if" in schema and ("then" in schema or "else" in schema):
        cause, test = part.keyword("if"), part.child("if")
        then, otherwise = (part.child(key) if key in schema else True for key in ("then", "else"))
        branches = [{"allOf": [test, then]}, {"allOf": [test.opposite(cause), otherwise]}]
        yield part.derived("if", {"anyOf": branches}, cause)
    if not Shape((part,)).allows_type("object"):
        return
    for keyword in ("dependentSchemas", "dependencies"):
        for name, needed in schema.get(keyword, {}).items():
            if keyword == "dependentSchemas" or not isinstance(needed, list):
                present = {"type": "object", "required": [name], "allOf": [part.child(keyword, name)]}
                absent = {"properties": {name: False}}
                yield part.derived((keyword, name), {"anyOf": [absent, present]}, part.keyword(keyword))


def has_unevaluated(part: Subschema) -> bool:
    return any(
        part.schema.get(key, True) is not True for key in ("unevaluatedProperties", "unevaluatedItems")
    )


def closed_off(shape: Shape, part: Subschema) -> Shape:
    """One shape of a subschema, with that one's `unevaluated` keywords applied to what the shape leaves."""
    inner = [other for other in shape.parts if other != part]
    added = []
    if shape.allows_type("object") and part.schema.get("unevaluatedProperties", True) is not True:
        evaluates_all = shape.having("additionalProperties") or Shape(tuple(inner)).having(
            "unevaluatedProperties"
        )
        if not evaluates_all:
            written = shape.as_written
            names = tuple(name for names in written.values("properties") for name in names)
            rest = {
                "properties": dict.fromkeys(names, True),
                "patternProperties": dict.fromkeys(written.key_patterns, True),
                "additionalProperties": part.child("unevaluatedProperties"),
            }
            label = "unevaluated", names, tuple(written.key_patterns)
            added.append(part.derived(label, rest, part.keyword("unevaluatedProperties")))
    if shape.allows_type("array") and part.schema.get("unevaluatedItems", True) is not True:
        has_rest = any(item_keywords(other)[1] in other.schema for other in shape.parts)
        if not has_rest and not Shape(tuple(inner)).having("unevaluatedItems"):
            allowed = [part.child("unevaluatedItems"), *(contains.wanted for contains in shape.contains)]
            items = {"prefixItems": [True] * shape.prefix_length, "items": {"anyOf": allowed}}
            label_of_items = "unevaluated", shape.prefix_length, tuple(allowed)
            added.append(part.derived(label_of_items, items, part.keyword("unevaluatedItems")))
    return shape & Shape(tuple(added))
