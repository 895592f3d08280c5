"""Files from the Hugging Face hub, with errors that say what to do."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from lab.errors import ModelError, PromptError

_TIMEOUT_SECONDS = 30


def list_files(repository: str, cached: Collection[str]) -> list[str]:
    """The repository's files. When the hub is out of reach, cached weights can still be converted."""
    try:
        with _explained(repository):
            # Not list_repo_files, which retries for half a minute when there is no network.
            files = huggingface_hub.model_info(repository, timeout=_TIMEOUT_SECONDS).siblings
            return [file.rfilename for file in files or []]
    except ModelError:
        if any(name.endswith(".safetensors") for name in cached):
            return list(cached)
        raise


def download(repository: str, names: list[str]) -> Path:
    """The folder that holds these files, fetching those that aren't in the hub's cache yet."""
    with _explained(repository):
        paths = [Path(huggingface_hub.hf_hub_download(repository, name)) for name in names]
    return paths[-1].parents[names[-1].count("/")]


def download_data(repository: str, name: str) -> Path:
    """One file of a data set."""
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, repo_type="dataset"))
    except Exception as error:  # each version of huggingface_hub raises its own HTTP library's errors
        reason = str(error).partition("\n")[0].rstrip(".")
        raise PromptError(
            f"Can't download {repository}: {reason}. With no network, use python-docs or a file."
        ) from error


def cached_files(repository: str) -> dict[str, Path]:
    """What has been downloaded already, by name. Uses no network."""
    try:
        folder = Path(
            huggingface_hub.snapshot_download(repository, local_files_only=True, ignore_patterns="*")
        )
    except errors.LocalEntryNotFoundError:
        return {}
    except errors.HFValidationError:
        raise ModelError(f"There is no file or folder {repository}, and it is not a hub id.") from None
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise ModelError(
            f"{repository} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
        ) from None
    except errors.RepositoryNotFoundError:
        raise ModelError(
            f"There is no file, folder or hub model named {repository}. Check the spelling; "
            "for a private model, run `hf auth login`."
        ) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise ModelError(
            f"The hub refused {repository} (HTTP {status}). Check the name, or try again later."
        ) from error
    except Exception as error:  # each version of huggingface_hub raises its own HTTP library's errors
        reason = str(error).partition("\n")[0].rstrip(".")
        raise ModelError(
            f"Can't download {repository}: {reason}. A model's first use needs the network and disk space. "
            "With no network, give the path of a GGUF file."
        ) from error
