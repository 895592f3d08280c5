"""Files from the Hugging Face hub, with errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from lab.errors import ModelError, PromptError
from lab.model.sources.hub_address import Address

_TIMEOUT_SECONDS = 30


def list_files(address: Address) -> list[str]:
    with _explained(address):
        # Not list_repo_files, which retries for half a minute when there is no network.
        info = huggingface_hub.model_info(
            address.repository, revision=address.revision, timeout=_TIMEOUT_SECONDS
        )
    return [file.rfilename for file in info.siblings or []]


def download(address: Address, names: list[str]) -> Path:
    """The folder that holds these files, fetching those that aren't in the hub's cache yet."""
    with _explained(address):
        paths = [
            Path(huggingface_hub.hf_hub_download(address.repository, name, revision=address.revision))
            for name in names
        ]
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


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    repository = address.repository
    try:
        yield
    except errors.HFValidationError:
        raise ModelError(f"There is no file or folder {repository}, and it is not a hub id.") from None
    except errors.RevisionNotFoundError:
        raise ModelError(f"{repository} has no branch, tag or commit {address.revision}.") from None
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
