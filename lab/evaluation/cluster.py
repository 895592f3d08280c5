"""An evaluation's tasks on Dask workers, each with its own copy of the model."""

import math
import os
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.errors import LabError, ModelError, ParameterError, shorten
from lab.evaluation.work import Record, Task, perform
from lab.model.loading import load
from lab.model.protocol import LanguageModel
from lab.sampling.declaration.validation import whole_number

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise LabError('A cluster needs Dask: pip install "sampling-lab[cluster]".') from error

_ONE_AT_A_TIME = threading.Lock()
_LOADED: dict["_Wanted", LanguageModel] = {}
_PATIENCE = 0.25  # seconds between looks at the cluster, and at whether to stop


@dataclass(frozen=True)
class _Wanted:
    """A model as a worker can find it: by its file if that is there too, or else as the user named it."""

    path: str
    source: str
    dtype: str | None
    context: int
    identity: str

    def loaded(self, neighbours: int) -> LanguageModel:
        if self not in _LOADED:
            import joblib

            _LOADED.clear()
            source, dtype = (self.path, None) if Path(self.path).is_file() else (self.source, self.dtype)
            threads = min(max(joblib.cpu_count(only_physical_cores=True) // neighbours, 1), 16)
            model = load(source, dtype=dtype, context=self.context, threads=threads)
            if model.identity != self.identity:
                raise ModelError(
                    f"A worker's {source} is not the same file as yours. Share or copy {self.path}."
                )
            _LOADED[self] = model
        return _LOADED[self]


@contextmanager
def workers(client: Any, devices: Sequence[int] | None) -> Iterator[Any]:
    """The client given, or one for a scheduler's address, or one for a worker on each GPU."""
    if devices is not None:
        from lab.model.llamacpp.weights import choose_gpus

        listed = [
            whole_number("devices", one, 0)
            for one in (devices if isinstance(devices, Sequence) else [devices])
        ]
        if not choose_gpus(listed):
            raise ParameterError("devices must name at least one GPU.")
        with pinned_cluster(listed) as cluster, distributed.Client(cluster, set_as_default=False) as own:
            yield own
    elif isinstance(client, str):
        try:
            own = distributed.Client(client, set_as_default=False)
        except (OSError, ValueError) as error:
            raise LabError(f"Can't reach a Dask scheduler at {client}: {error}") from None
        with own:
            yield own
    elif isinstance(client, distributed.Client):
        yield client
    else:
        raise ParameterError(
            f"client must be a Dask Client, or a scheduler's address; got {shorten(repr(client))}."
        )


def pinned_cluster(devices: Sequence[int]) -> Any:
    """Each worker sees one GPU. They listen on the loopback address only."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"nthreads": 1, "memory_limit": 0, **local}  # mapped weights would count against a limit
    specs = {
        f"gpu-{device}": {
            "cls": distributed.Nanny,
            "options": options
            | {"env": {"CUDA_VISIBLE_DEVICES": visible[device] if visible else str(device)}},
        }
        for device in devices
    }
    scheduler = {"cls": distributed.Scheduler, "options": {"port": 0, "dashboard": False, **local}}
    return distributed.SpecCluster(workers=specs, scheduler=scheduler)


def spread(
    client: Any,
    model: Any,
    tasks: Sequence[Task],
    slots: int,
    length: int,
    on_tokens: Callable[[int], object],
) -> Iterator[list[Record]]:
    """Dask gives a lost worker's share to another. Only a whole share is stored, so none comes twice."""
    if not hasattr(model, "origin"):
        raise ParameterError("On a cluster, the model must come from lab.load.")
    wanted = _Wanted(str(model.path), model.origin[0], model.origin[1], model.context, model.identity)
    pending: dict[Any, Sequence[Task]] = {}
    sent = 0
    try:
        while sent < len(tasks) or pending:
            hosts = Counter(distributed.comm.get_address_host(address) for address in client.nthreads())
            count = max(hosts.total(), 1)
            while sent < len(tasks) and len(pending) < 2 * count:
                share = tasks[sent : sent + min(2 * slots, math.ceil(len(tasks) / count / 2))]
                arguments = wanted, _packed(share), slots, length, dict(hosts)
                pending[client.submit(_perform_share, *arguments, key=f"sampling-{uuid.uuid4()}")] = share
                sent += len(share)
            with suppress(TimeoutError), client.as_current():
                distributed.wait(list(pending), timeout=_PATIENCE, return_when="FIRST_COMPLETED")
            done = [future for future in pending if future.done()]
            on_tokens(sum(task.job.max_tokens for future in done for task in pending[future]))
            for future in done:
                del pending[future]
                yield _outcome(future)
            yield []
    finally:
        client.cancel(list(pending))


def _packed(tasks: Sequence[Task]) -> bytes:
    """A worker can't import a notebook's stages, or a plugin's, so their code goes along."""
    for name, module in list(sys.modules.items()):
        if name.startswith("sampling_lab_plugin_"):
            cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(tasks))
    except Exception as error:
        raise LabError(
            f"A stage can't be sent to the workers: {error}. Have it use context.vocabulary, not the model."
        ) from None


def _perform_share(
    wanted: _Wanted, packed: bytes, slots: int, length: int, hosts: dict[str, int]
) -> list[Record]:
    tasks = cloudpickle.loads(packed)
    host = distributed.comm.get_address_host(distributed.get_worker().address)
    with _ONE_AT_A_TIME:
        batches = perform(
            wanted.loaded(hosts.get(host, 1)), tasks, min(slots, len(tasks)), length, lambda _: None
        )
        return [record for records in batches for record in records]


def _outcome(future: Any) -> list[Record]:
    try:
        return list(future.result())
    except LabError:
        raise
    except Exception as error:
        raise LabError(
            f"The cluster failed: {error} ({type(error).__name__}). With a store, the same call resumes."
        ) from error
