"""The site's menu of models: its own, and toys. A toy's key holds its table, so a link can carry it."""

import json
from collections.abc import Mapping

from lab.errors import ModelError
from lab.model.catalog import Listing
from lab.model.protocol import LanguageModel
from lab.model.toy import Toy

_TOY = "toy "
BLACKBOARD = {
    "The": {" nice": 0.5, " dog": 0.4, " car": 0.1},
    "The nice": {" woman": 0.4, " house": 0.35, " guy": 0.25},
    "The dog": {" has": 0.9, " runs": 0.1},
    "The car": {" drives": 0.8, "<end>": 0.2},
}


class SiteCatalog:
    def __init__(self, model: LanguageModel, toys: Mapping[str, Toy]) -> None:
        """`toys` are a teacher's own, by name."""
        self.model_key = f"model {model.identity[:16]}"
        self._models = {self.model_key: model}
        for name, toy in toys.items():
            self.add(Toy(toy.table, name=name) if toy.name == "toy" else toy)
        self.add(Toy(BLACKBOARD, name="A toy of nine words"))

    def add(self, toy: Toy) -> str:
        key = _TOY + json.dumps([toy.name, toy.table])
        self._models.setdefault(key, toy)
        return key

    def unused_name(self, stem: str) -> str:
        taken = {model.name for model in self._models.values()}
        names = (f"{stem} {number}" for number in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)

    def scan(self) -> None:
        pass

    def listed(self) -> dict[str, Listing]:
        return {
            key: Listing(model.name, "", "Toys" if isinstance(model, Toy) else "Language model")
            for key, model in self._models.items()
        }

    def key_of(self, model: LanguageModel) -> str | None:
        return next((key for key, one in self._models.items() if one is model), None)

    def offers(self, key: str) -> bool:
        return key in self._models or key.startswith(_TOY)

    def load(self, key: str, notes: list[str]) -> LanguageModel:
        if key not in self._models:
            try:
                name, table = json.loads(key.removeprefix(_TOY))
            except (ValueError, TypeError, RecursionError):
                raise ModelError("Its toy is damaged.") from None
            self._models[key] = Toy(table, name=name)
        return self._models[key]
