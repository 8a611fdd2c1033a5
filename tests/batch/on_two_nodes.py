"""Runs commands on a Ray cluster of two nodes, for test_cluster.py, which gives it its own network.

The first command's results go to standard output. What each worker does is noted in `log`.
"""

import os
import signal
import socket
import sys
import time
from functools import partial
from pathlib import Path

assert [name for _, name in socket.if_nameindex()] == ["lo"], "needs a loopback-only namespace"

import click  # noqa: E402
import ray  # noqa: E402
from ray.cluster_utils import Cluster as Nodes  # noqa: E402

from sppnet.batch import Cluster  # noqa: E402
from sppnet.batch.journal import Journal  # noqa: E402
from sppnet.cli import main  # noqa: E402

HERE = Path.cwd()
NODE = {"num_cpus": 1, "object_store_memory": 120 * 2**20, "node_ip_address": "127.0.0.1"}
PATIENT = {  # with a busy machine, yet quick to see that a node is dead
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 300_000,
    "health_check_failure_threshold": 3,
    "agent_register_timeout_ms": 300_000,
    "worker_register_timeout_seconds": 300,
}


def watched(build, doomed, raylet, device):
    """The doomed node dies at its second image, and the other waits for that."""
    work, seen = build(device), []
    is_doomed = ray.get_runtime_context().get_node_id() == doomed

    def note(event, path):
        with (HERE / "log").open("a") as log:
            print(event, path.name, file=log)

    def watching(path):
        if is_doomed and seen:
            note("killed", path)
            (HERE / "killed").touch()
            os.kill(raylet, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        while not (is_doomed or (HERE / "killed").exists()):
            time.sleep(0.2)
        seen.append(path)
        note("doomed" if is_doomed else "spared", path)
        return work(path)

    return watching


def sppnet(*arguments):
    """The exit status, or the one line of a refusal."""
    try:
        return main(list(map(str, arguments)), standalone_mode=False) or 0
    except SystemExit as stop:
        return stop.code
    except click.ClickException as refusal:
        return refusal.message


def run(model, address):
    predict = "predict", model, "in", "--zoom", 1
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot connect" in sppnet(*predict, "--ray", nowhere)

    # The first command connects. Later ones keep its job, whose worker has imported torch.
    shutdown, ray.shutdown = ray.shutdown, lambda: None
    assert sppnet(*predict, "--ray", address) == 1
    sys.stdout = sys.stderr  # the job that was kept may still have news of the lost node

    add, drawn = Journal.add, (*predict, "-o", "found", "--draw", "drawn", "--ray", address)

    def add_five(journal, *line):
        if len(journal) == 5:
            raise KeyboardInterrupt
        add(journal, *line)

    Journal.add = add_five
    assert sppnet(*drawn) == 130
    Journal.add = add
    assert sppnet(*drawn, "--resume") == 1
    assert sppnet("index", "in", "-o", "index", "--ray", address) == 1

    def orders_another_file(path, order=sys.modules["sppnet.batch.worker"].order):
        return order(path) | {"bytes": 1}

    sys.modules["sppnet.batch.worker"].order = orders_another_file
    refusal = sppnet("predict", model, "in/00.png", "--ray", address)
    assert refusal.endswith("at the same path") and "\n" not in refusal, refusal
    shutdown()


if __name__ == "__main__":
    nodes = Nodes()
    quiet = {"include_dashboard": False, "no_monitor": True, "include_log_monitor": False}
    nodes.add_node(**NODE, **quiet, _system_config=PATIENT)
    second = nodes.add_node(**NODE)
    victim = second.node_id, second.all_processes["raylet"][0].process.pid
    each = Cluster.each
    Cluster.each = lambda self, build, paths: each(self, partial(watched, build, *victim), paths)
    run(sys.argv[1], nodes.address)
    os._exit(0)  # the first process of a PID namespace takes all the others with it
