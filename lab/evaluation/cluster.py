"""Running an evaluation's tasks on Dask workers, each with its own copy of the model."""

import math
import os
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.work import Observer, Record, Task, run_tasks
from lab.evaluation.worker_reports import Reporter, reports_from
from lab.model.loading import ModelSpec, usual_threads
from lab.model.toy import Toy
from lab.sampling.declaration.validation import whole_number

if TYPE_CHECKING:
    from lab.model.llamacpp.model import Model

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise LabError('A cluster needs Dask: pip install "sampling-lab[cluster]".') from error

_MODEL_LOCK = threading.Lock()
_LOADED_MODELS: dict[ModelSpec, "Model"] = {}
_OWN_GPU = "SAMPLING_LAB_WORKER_GPU"
_ASSUMED_SLOTS = 64  # until a worker has said how many it uses
_POLL_SECONDS = 0.25  # between checks for finished work, and for a request to stop


@dataclass(frozen=True)
class _Batching:
    slots: int | None
    """None leaves it to each worker, which knows its own memory."""
    length: int


def _worker_model(spec: ModelSpec, workers_on_host: int) -> "Model":
    """The model, loaded once per process. The host's cores are divided among its workers."""
    from lab.model.llamacpp.native import gpus

    if spec not in _LOADED_MODELS:
        _LOADED_MODELS.clear()
        # CUDA_VISIBLE_DEVICES hides the other cards from CUDA, but not from Vulkan.
        own = os.environ.get(_OWN_GPU)
        devices = (int(own),) if own and len(gpus()) > 1 else None
        _LOADED_MODELS[spec] = replace(spec, threads=usual_threads(workers_on_host), devices=devices).load()
    return _LOADED_MODELS[spec]


@contextmanager
def workers(client: Any, devices: Sequence[int] | None) -> Iterator[Any]:
    """A Dask client: the one given, one for a scheduler's address, or one with a worker on each GPU."""
    if devices is not None:
        from lab.model.llamacpp.weights import choose_gpus

        given = devices if isinstance(devices, Sequence) else [devices]
        listed = [whole_number("devices", device, 0) for device in given]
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
    """A local cluster in which each worker sees one GPU. It listens on the loopback address only."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"nthreads": 1, "memory_limit": 0, **local}  # mapped weights would count against a limit
    specs = {
        f"gpu-{device}": {
            "cls": distributed.Nanny,
            "options": options
            | {
                "env": {
                    "CUDA_VISIBLE_DEVICES": visible[device] if visible else str(device),
                    _OWN_GPU: str(device),
                }
            },
        }
        for device in devices
    }
    scheduler = {"cls": distributed.Scheduler, "options": {"port": 0, "dashboard": False, **local}}
    return distributed.SpecCluster(workers=specs, scheduler=scheduler)


def run_on_cluster(
    client: Any,
    model: Any,
    tasks: Sequence[Task],
    slots: int | None,
    length: int,
    gpu_layers: int | None,
    observer: Observer,
) -> Iterator[list[Record]]:
    """Send the tasks to the workers in chunks, and yield each chunk's records when it is done.

    Dask gives a lost worker's chunk to another. Only whole chunks are yielded, so no record comes twice. An
    empty list after each poll lets the caller stop.
    """
    spec = _for_workers(model, gpu_layers)
    worker_slots = slots or _ASSUMED_SLOTS
    pending: dict[Any, Sequence[Task]] = {}
    sent = 0
    with ExitStack() as cleanup:
        reports = cleanup.enter_context(reports_from(client))
        cleanup.callback(lambda: client.cancel(list(pending)))
        while sent < len(tasks) or pending:
            hosts = Counter(distributed.comm.get_address_host(address) for address in client.nthreads())
            worker_count = max(hosts.total(), 1)
            chunk_size = min(2 * worker_slots, math.ceil(len(tasks) / worker_count / 2))
            while sent < len(tasks) and len(pending) < 2 * worker_count:
                chunk = tasks[sent : sent + chunk_size]
                arguments = spec, _pickled(chunk), _Batching(slots, length), dict(hosts)
                pending[client.submit(_run_chunk, *arguments, key=f"sampling-{uuid.uuid4()}")] = chunk
                sent += len(chunk)
            with suppress(TimeoutError), client.as_current():
                distributed.wait(list(pending), timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
            done = [future for future in pending if future.done()]
            observer.add(sum(task.job.max_tokens for future in done for task in pending[future]))
            reports.pass_on(observer, {future.key for future in pending})
            for future in done:
                del pending[future]
                records = _records_of(future)
                worker_slots = max(worker_slots, records[0].figures["parallel"])
                # A chunk's last tokens come with its records.
                lengths = {record.key: len(record.tokens) for record in records}
                observer.observe(lengths, lengths)
                yield records
            yield []


def _for_workers(model: Any, gpu_layers: int | None) -> ModelSpec | Toy:
    if isinstance(model, Toy):
        return model
    if not hasattr(model, "spec"):
        raise ParameterError("On a cluster, the model must come from lab.load or lab.Toy.")
    spec: ModelSpec = model.spec
    if gpu_layers is None:  # a model that was loaded on the CPU is here only to tokenise
        gpu_layers = spec.gpu_layers or -1
    return replace(spec, gpu_layers=None if gpu_layers == -1 else gpu_layers)


def _pickled(tasks: Sequence[Task]) -> bytes:
    """The tasks with the code of any stage from a notebook or plugin, which a worker can't import."""
    for name, module in list(sys.modules.items()):
        if name.startswith("sampling_lab_plugin_"):
            cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(tasks))
    except Exception as error:
        raise LabError(
            f"A stage can't be sent to the workers: {error}. It may hold only what can be pickled."
        ) from None


def _run_chunk(spec: ModelSpec | Toy, pickled: bytes, batching: _Batching, hosts: dict[str, int]) -> list[Record]:
    """Generate a chunk's texts. This runs on a worker. `hosts` counts the workers on each host."""
    tasks = cloudpickle.loads(pickled)
    host = distributed.comm.get_address_host(distributed.get_worker().address)
    with _MODEL_LOCK:
        neighbours = hosts.get(host, 1)
        model = spec if isinstance(spec, Toy) else _worker_model(spec, neighbours)
        slots = batching.slots or model.usual_slots(batching.length, processes=neighbours)
        batches = run_tasks(model, tasks, min(slots, len(tasks)), batching.length, Reporter())
        return [record for records in batches for record in records]


def _records_of(future: Any) -> list[Record]:
    try:
        return list(future.result())
    except LabError:
        raise
    except Exception as error:
        raise LabError(
            f"The cluster failed: {error} ({type(error).__name__}). With a store, the same call resumes."
        ) from error
