"""A batch is sized from what llama.cpp really allocates, and from the memory that is really free."""

import ctypes
import re
from types import SimpleNamespace

import llama_cpp
import pytest

import lab
from lab.model import host_memory
from lab.model.llamacpp import batch_size, native, weights
from lab.model.llamacpp.batch_size import BatchSizer, Cost, measure_costs
from tests.support.architectures import ARCHITECTURES, write_architecture

MIB, GIB = 2**20, 2**30


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_estimate_covers_what_a_large_batch_takes(name, tmp_path):
    """It is generous with the attention masks, which are most of the size only in a model this small."""
    model = lab.load(write_architecture(name, tmp_path), threads=1)
    estimate = sum(cost.of(64, 400) for cost in measure_costs(model._weights).values())
    with model.sequences(64, 400) as context:
        assert 0.8 < estimate / context.allocated.total() < 3


def test_the_cache_of_the_default_model(model):
    """30 layers, with 3 heads of 64 keys and 64 values in 16 bits."""
    per_token = sum(cost.per_token for cost in measure_costs(model._weights).values())
    assert 1 <= per_token / (30 * 3 * 64 * 2 * 2) < 1.3


def test_a_recurrent_state_counts_for_each_slot(tmp_path):
    """2 layers of 128 channels, each with 16 numbers of state and 3 of convolution in 32 bits."""
    costs = measure_costs(lab.load(write_architecture("mamba", tmp_path), threads=1)._weights).values()
    assert sum(cost.per_slot for cost in costs) > 0.5 * 2 * 128 * 19 * 4


def card(free, shares_host_memory=False):
    return SimpleNamespace(
        name="CUDA0", shares_host_memory=shares_host_memory, free_and_total_memory=lambda: (free, 99 * GIB)
    )


@pytest.mark.parametrize(
    ("gpus", "host", "mapped", "processes", "slots"),
    [
        ([], 99 * GIB, 0, 1, 64),
        ([], 3 * GIB, 0, 1, 8),  # half of it holds the fixed 300 MiB, and 12 slots of 100
        ([], 3 * GIB, GIB, 1, 4),
        ([], 3 * GIB, 0, 3, 2),
        ([], 0, 0, 1, 1),
        ([card(99 * GIB)], 99 * GIB, 0, 1, 128),
        ([card(3 * GIB)], 99 * GIB, 0, 1, 8),
        ([card(99 * GIB)], 3 * GIB, 0, 1, 8),  # the layers that stay on the CPU
        ([card(99 * GIB, shares_host_memory=True)], 3 * GIB, 0, 1, 4),
    ],
)
def test_every_device_must_have_room(gpus, host, mapped, processes, slots, monkeypatch):
    cost = Cost(fixed=300 * MIB, per_slot=50 * MIB, per_token=MIB / 2)
    monkeypatch.setattr(
        batch_size, "measure_costs", lambda _: {"CPU": cost} | {one.name: cost for one in gpus}
    )
    monkeypatch.setattr(batch_size, "free_host_memory", lambda: host)
    sizer = BatchSizer(SimpleNamespace(gpus=gpus, mapped_bytes=mapped), vocabulary_size=10)
    assert sizer.slots(100, processes) == slots


@pytest.mark.parametrize(
    ("membership", "files", "free"),
    [
        ("0::/job/step", {"job/memory.max": "1000", "job/memory.stat": "anon 300\nfile 600"}, 700),
        ("0::/", {"memory.max": "1000", "memory.stat": "anon 100"}, 900),
        (
            "4:memory:/hidden",
            {"memory/memory.limit_in_bytes": "800", "memory/memory.stat": "total_rss 50"},
            750,
        ),
        ("0::/", {"memory.max": "max", "memory.stat": "anon 100"}, 5000),
    ],
)
def test_a_containers_limit(membership, files, free, tmp_path, monkeypatch):
    for name, content in (files | {"cgroup": f"2:cpu:/\n{membership}"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(host_memory, "PROC_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(host_memory, "CGROUPS", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5000))
    assert host_memory.free_host_memory() == free


@pytest.fixture
def asked(monkeypatch):
    """llama.cpp sees two cards. This lists the handles of those that were asked for their memory."""
    handles = []

    def memory(handle, free, _total):
        handles.append(handle)
        ctypes.cast(free, ctypes.POINTER(ctypes.c_size_t))[0] = GIB

    functions = {
        "count": lambda: 2,
        "get": lambda index: 100 + index,
        "type": lambda _: 1,
        "name": lambda handle: f"CUDA{handle - 100}".encode(),
        "description": lambda _: b"A card",
        "memory": memory,
    }
    monkeypatch.setattr(llama_cpp, "llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr(native, "_ggml", lambda _, name, *types: functions[name])
    return handles


def test_only_the_chosen_cards_are_touched(asked, tmp_path):
    model = lab.load(write_architecture("llama", tmp_path), gpu_layers=0, devices=[1])
    lab.evaluate(model, "Greedy", ["a"], max_tokens=1, progress=False)
    assert (len(native.gpus()), asked) == (2, [])
    on_second = SimpleNamespace(gpus=weights.choose_gpus([1]), mapped_bytes=0)
    assert batch_size.free_memory(on_second, 1)["CUDA1"] == GIB
    assert asked == [101]


def test_a_log_in_other_words_is_not_taken_for_the_cpu(tmp_path, monkeypatch):
    for pattern in ("_PLACEMENT", "_BUFFER"):
        monkeypatch.setattr(weights, pattern, re.compile("(never) (said)"))
    path = write_architecture("llama", tmp_path)
    on_cpu = lab.load(path, gpu_layers=0, threads=1)
    assert (on_cpu.device, on_cpu.gpu_layers, on_cpu.layers) == ("CPU, 1 thread", 0, 3)
    with pytest.warns(UserWarning, match="Can't tell .* how much memory .* parallel="):
        assert on_cpu.usual_slots(10) == 1

    # A null handle ends llama.cpp's list of devices, so it gets none.
    monkeypatch.setattr(weights, "gpus", lambda: [native.Gpu(0, "CUDA0", "A card", False)])
    unsure = lab.load(path, threads=1)
    assert unsure.device == "A card (CUDA0) or the CPU, 1 thread: can't tell from llama.cpp's log"
    assert unsure.gpu_layers is None
