"""The date of a study whose chat template prints one.

The date is in the prompts' tokens, and so in every text's key. A call that shares prompts with a stored
study takes that study's date, or it would find none of its texts the next day.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from typing import Any, cast

from lab import files
from lab.errors import PromptError, StoreError
from lab.evaluation.store.database import Store
from lab.evaluation.study import DatedPrompts, prompts_digest
from lab.model.chat import Chat, now
from lab.model.dates import DateLike, as_moment, moments_in
from lab.model.prompts import Prompt, date_formats, encode
from lab.model.protocol import LanguageModel, identity_of

Description = Mapping[str, Any]


class Dating:
    """Finds the date for the chats of one call of `evaluate` that have none of their own."""

    def __init__(self, model: LanguageModel, judge: LanguageModel | None, prompts: Sequence[Prompt]) -> None:
        self._model, self._judge, self._prompts = model, judge, prompts
        self._digest = prompts_digest(prompts)
        self._formats = [date_formats(model, prompt) for prompt in prompts]
        self._for_judge = [bool(judge and date_formats(judge, prompt)) for prompt in prompts]
        self._chats = {
            index: cast(Chat, prompt)
            for index, prompt in enumerate(prompts)
            if self._formats[index] or self._for_judge[index]
        }

    def settle(
        self, given: DateLike | None, store: str | os.PathLike[str] | None, call: Mapping[str, Any]
    ) -> DatedPrompts:
        """The date given, or else that of the stored study most like this call, or else the present.

        `call` has the digests of its `chains`, and some of its settings.
        """
        moment = now() if given is None else as_moment(given)
        if not self._chats:
            if given is not None:
                warnings.warn("date= changes nothing: no template asks for the date here.", stacklevel=3)
            return DatedPrompts(self._prompts, {})
        if given is not None:
            # A judge's scores are kept by the text's key, which has the date only if the model saw it.
            return self._on(moment, {}, {} if any(self._formats) else {"judge_date": str(moment)})
        identity = identity_of(self._model)
        studies = [one for one in _stored(store) if one["settings"]["model_sha256"] == identity]
        for study in sorted(studies, key=lambda one: self._likeness(one, call))[::-1]:
            if found := self._as_in(study, moment):
                return found
        return self._on(moment, {}, {})

    def _likeness(self, study: Description, call: Mapping[str, Any]) -> tuple[int, ...]:
        settings, chains = study["settings"], {chain["digest"] for chain in study["chains"].values()}
        return (
            settings["prompts_digest"] == self._digest,
            all(settings[name] == call[name] for name in ("seed", "max_tokens")),
            len(chains & call["chains"]),
            chains == call["chains"] and settings["samples"] == call["samples"],
        )

    def _as_in(self, study: Description, today: datetime) -> DatedPrompts | None:
        """The prompts as a stored study saw them. None if it shares none, or had no use for a date."""
        settings, stored = study["settings"], study["prompts"]
        known = {tuple(prompt["tokens"]) for prompt in stored}
        same_prompts = settings["prompts_digest"] == self._digest
        found: dict[int, Prompt] = {}
        for index, chat in self._chats.items():
            # The first release read the clock for each prompt, so each may have a date of its own.
            for source in [*stored[index : index + 1], stored[0]]:
                moments = self._moments(source, settings, self._formats[index], today)
                if match := next((one for one in map(chat.on, moments) if self._tokens(one) in known), None):
                    found[index] = match
                    break
            else:
                if same_prompts and self._formats[index] and "date" not in stored[index]:
                    found[index] = stored[index]["tokens"]
        dates = [chat.date for chat in found.values() if isinstance(chat, Chat) and chat.date]
        if len(dates) < len(found):
            warnings.warn(
                "The stored study's date was not recorded, and can't be read from its prompts. They are "
                "used as they were stored.",
                stacklevel=4,
            )
        judged = self._judge and settings.get("judge_sha256") == identity_of(self._judge)
        if judged and same_prompts and not any(self._formats) and "date" not in settings:
            warnings.warn(
                "The date that the judge saw in the stored study was not recorded. Its scores are kept, "
                "and any new ones are made with today's date.",
                stacklevel=4,
            )
            return self._on(today, {}, {})
        if not found:
            return None
        kept = {name: settings[name] for name in ("date", "judge_date") if name in settings}
        if not dates:
            kept["date"] = "unknown"
        return self._on(dates[0] if dates else today, found, kept)

    @staticmethod
    def _moments(
        prompt: Description, settings: Description, formats: Sequence[str], today: datetime
    ) -> list[DateLike]:
        if (recorded := prompt.get("date") or settings.get("date", "unknown")) != "unknown":
            return [recorded]
        return list(moments_in(prompt["text"], formats, today))

    def _tokens(self, chat: Chat) -> tuple[int, ...]:
        with suppress(PromptError):  # the study reports it
            return tuple(encode(self._model, chat).tolist())
        return ()

    def _on(self, moment: datetime, found: Mapping[int, Prompt], settings: Mapping[str, str]) -> DatedPrompts:
        dated = {index: chat.on(moment) for index, chat in self._chats.items()} | dict(found)
        prompts = [dated.get(index, prompt) for index, prompt in enumerate(self._prompts)]
        return DatedPrompts(prompts, {"date": str(moment), **settings})


def _stored(path: str | os.PathLike[str] | None) -> list[Description]:
    """A store's studies, with the latest last. A file that is not there yet is not made."""
    if not isinstance(path, str | os.PathLike) or not files.is_file(files.expanded(path), StoreError):
        return []
    with closing(Store(path, create=True)) as store:
        return list(store.studies().values())
