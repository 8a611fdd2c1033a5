import os
import subprocess
import sys

import pytest
import torch

from sppnet.features.cache import MapCache
from sppnet.features.store import MapStore


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPPNET_CACHE", str(tmp_path))
    return tmp_path


def maps(seed):
    """About 10 kB."""
    generator = torch.Generator().manual_seed(seed)
    shapes = (1, 10, 25, 16), (1, 5, 13, 16)
    return [torch.randn(s, generator=generator).bfloat16().permute(0, 3, 1, 2) for s in shapes]


def same(ours, theirs):
    return all(torch.equal(a, b) for a, b in zip(ours, theirs, strict=True))


def stored_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_maps_beyond_the_budget_spill_and_leave_no_file(folder):
    store = MapStore(budget=25_000)
    for key in range(6):
        store[key] = maps(key)
    assert all(same(store[key], maps(key)) for key in (5, 0, 3, 1, 4, 2))
    assert store[0][0] is store[0][0] and store[5][0] is not store[5][0]
    store.close()
    assert not list(folder.iterdir())


def test_a_full_cache_drops_the_least_recently_used(folder, monkeypatch):
    monkeypatch.setenv("SPPNET_CACHE_GB", str(45_000 / 1e9))
    for key in range(4):
        MapCache().put(str(key), maps(key))
        os.utime(MapCache().folder / f"{key}.maps", (key, key))
    assert same(MapCache().get("0"), maps(0))
    MapCache().put("4", maps(4))
    assert [key for key in "01234" if MapCache().get(key)] == list("0234")
    assert stored_bytes(folder) <= 45_000


def test_a_set_larger_than_the_cache_keeps_its_first_maps(monkeypatch):
    monkeypatch.setenv("SPPNET_CACHE_GB", str(45_000 / 1e9))
    cache = MapCache()
    for key in range(10):
        cache.put(str(key), maps(key))
    assert [key for key in range(10) if MapCache().get(str(key))] == [0, 1, 2, 3]


def test_a_damaged_entry_or_an_unusable_folder_is_a_miss(folder, monkeypatch):
    cache = MapCache()
    cache.put("a", maps(0))
    path = cache.folder / "a.maps"
    path.write_bytes(path.read_bytes()[:-10])
    assert cache.get("a") is None
    monkeypatch.setenv("SPPNET_CACHE", str(path))
    MapCache().put("a", maps(0))
    assert MapCache().get("a") is None


CHURN = """
import random, torch
from sppnet.features.cache import MapCache
print(flush=True), input()
hits = 0
for _ in range(1500):
    key, cache = random.randrange(12), MapCache()
    if found := cache.get(str(key)):
        assert found[0].shape == (1, 1, 100, 50) and (found[0] == key).all()
        hits += 1
    else:
        cache.put(str(key), [torch.full((1, 1, 100, 50), key, dtype=torch.bfloat16)])
assert 0 < hits < 1400
"""


def test_two_processes_share_a_cache_that_keeps_overflowing(folder, monkeypatch):
    monkeypatch.setenv("SPPNET_CACHE_GB", str(60_000 / 1e9))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", CHURN], **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.close()
    assert [process.wait(60) for process in processes] == [0, 0]
    assert stored_bytes(folder) <= 72_000  # each may have added one since the other counted
