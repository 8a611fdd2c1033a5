import os
import pickle
import struct
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

CAPPED = """
import resource, sys, time
from sppnet import InputError, load
with open("/proc/self/status") as status:
    (used,) = (int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (used + 500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
for path in sys.argv[1:]:
    try:
        load(path)
    except InputError as error:
        print(error)
"""


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and sparse files")
def test_damaged_and_foreign_files_are_refused_in_little_memory_and_time(model_file, tmp_path):
    whole = model_file.read_bytes()
    contents = {
        "cut": whole[: len(whole) // 2],
        "endless-header": struct.pack("<Q", 2**62) + b"{}",
        "pickle": pickle.dumps(Touches(tmp_path / "ran")),
        "zeros": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "zeros", 20 * 10**9)
    save_file({"weight": torch.zeros(3)}, tmp_path / "foreign")
    paths = [tmp_path / name for name in (*contents, "foreign")]
    lines = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True).splitlines()
    for path, line in zip(paths, lines, strict=True):
        assert line.startswith(f"{path}: ") and "not an sppnet model" in line
        path.unlink()
    assert not (tmp_path / "ran").exists()
