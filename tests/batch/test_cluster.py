import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scenes import shapes_picture

import sppnet
from sppnet.batch import predict_all

# Ray probes outside addresses, so it gets a network with only loopback. No process outlives the
# first one of a PID namespace.
ISOLATED = [
    *("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *(["--map-root-user"] if os.geteuid() else []),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this binds to 127.0.0.1
    "RAY_AUTH_MODE": "disabled",
    "RAY_gcs_server_port_wait_time_s": "300",
    "RAY_raylet_start_wait_time_s": "300",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


def can_isolate():
    return shutil.which("unshare") and subprocess.run([*ISOLATED, "true"]).returncode == 0


def test_two_nodes_give_the_local_results_though_one_is_killed(
    trained, model_file, tmp_path, monkeypatch, threads
):
    if not find_spec("ray"):
        pytest.skip("needs the ray extra")
    if not can_isolate():
        pytest.skip("cannot make a network namespace, outside which Ray is never started")
    monkeypatch.chdir(tmp_path)
    threads(1)
    rng, folder = np.random.default_rng(0), Path("in")
    folder.mkdir()
    shapes_picture(rng)[0].save(folder / "00.png")
    sppnet.Index("index").update(folder)  # which takes its network from the hub
    local = sppnet.Index(shutil.copy("index", "local-index"))
    for number in range(1, 12):
        shapes_picture(rng)[0].save(folder / f"{number:02}.png")
    (folder / "03.png").write_bytes(b"")
    predict_all(trained.using(zoom=1), folder, "local", draw="local-drawn")
    local.update(folder)

    script = Path(__file__).with_name("on_two_nodes.py")
    with tempfile.TemporaryDirectory() as scratch:  # a short name, as its sockets need
        environment = os.environ | SETTINGS | {"RAY_TMPDIR": scratch, "HF_HOME": scratch}
        command = [*ISOLATED, sys.executable, script, model_file]
        done = subprocess.run(command, env=environment, capture_output=True, timeout=1200)
    said = done.stderr.decode()
    assert done.returncode == 0, said

    events = [line.split() for line in Path("log").read_text().splitlines()]
    (first, _), (second, lost), *later = events
    assert (first, second) == ("doomed", "killed")
    assert ["spared", lost] in later
    assert done.stdout == Path("found").read_bytes() == Path("local").read_bytes()
    assert "Error: in/03.png: the file is empty\n" in said
    assert "5 of 12 images already done.\n" in said
    drawings = [
        {file.name: file.read_bytes() for file in Path(name).iterdir()}
        for name in ("drawn", "local-drawn")
    ]
    assert len(drawings[0]) == 11 and drawings[0] == drawings[1]
    query = folder / "07.png"
    assert len(matches := local.search(query, k=20)) == 11
    assert sppnet.Index("index").search(query, k=20) == matches
