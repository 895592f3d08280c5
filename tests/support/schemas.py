"""Schemas of the kinds that people write."""

from typing import Annotated, Literal

import pydantic


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = pydantic.Field(ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    tag: str = pydantic.Field(pattern=r"^[A-Z]+\d{2}$", max_length=5)


class Owner(pydantic.BaseModel):
    name: str = pydantic.Field(min_length=1, max_length=12)
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    score: float = pydantic.Field(gt=0, lt=1)
    friend: "Owner | None" = None


SCHEMAS = [
    Owner.model_json_schema(),
    {
        "type": "array",
        "items": {"enum": ['say "hi"', "猫", 1.5, None, [1, {"a": True}]]},
        "minItems": 2,
        "maxItems": 4,
    },
    {
        "type": "array",
        "prefixItems": [{"type": "boolean"}, {"type": "string", "format": "date"}],
        "items": False,
    },
    {
        "type": "object",
        "properties": {"a": {"const": 1}, "ab": {"type": "null"}},
        "additionalProperties": {"enum": [2]},
    },
    {"type": "string", "minLength": 3, "maxLength": 2600},
    {
        "anyOf": [
            {"type": "integer", "exclusiveMinimum": -130, "maximum": -7},
            {"type": "string", "pattern": r'^["\\]\S?$'},
        ]
    },
    {
        "type": "object",
        "properties": {"n": {"type": "integer", "multipleOf": 3, "minimum": 1, "maximum": 99}},
        "patternProperties": {"^[xé]$": {"type": "string", "maxLength": 4, "not": {"pattern": "^a"}}},
        "minProperties": 1,
        "maxProperties": 2,
    },
]
