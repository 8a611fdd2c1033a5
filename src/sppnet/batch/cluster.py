"""Running the work on each image as Ray Data tasks, on a cluster that is already up."""

import logging
import math
import os
import socket
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sppnet.batch import worker
from sppnet.batch.worker import Arrays, Build
from sppnet.errors import InputError
from sppnet.tasks.lanes import MOST_LANES

_MOST_IMAGES_A_TASK = 32
_TASKS_A_CORE = 8  # at least, so that no core is left with a long tail of the work
_RETRIES = 10  # outlasts lost machines, but not an image that brings down every worker
_SECONDS_TO_CONNECT = 20


@dataclass(frozen=True)
class Cluster:
    """A running Ray cluster, at HOST:PORT or, as "auto", the one that this machine is part of.

    Its workers are sent the model, and run it on `device`. They read the images themselves.
    """

    address: str = "auto"
    device: str = "cpu"

    def __post_init__(self) -> None:
        self._endpoint()
        if not (find_spec("ray") and find_spec("pyarrow")):
            raise InputError("running on a cluster needs `pip install 'sppnet[ray]'`")

    def each(
        self, build: Build, paths: Sequence[Path]
    ) -> Generator[Arrays | InputError, None, None]:
        """In order, the outcome of `build(device)(path)`. Each worker builds only once."""
        if not paths:
            return
        import ray.data

        with self._connected():
            try:
                for batch in self._tasks(build, paths).iter_batches(batch_size=None):
                    yield from map(worker.outcome, batch["outcome"])
            except (ray.exceptions.RayError, ray.data.exceptions.SystemException) as error:
                raise self._failure(error) from error

    def _tasks(self, build: Build, paths: Sequence[Path]) -> Any:
        import ray.data

        # Tasks, unlike a pool of actors, go to any machine that is left when theirs is lost.
        options: dict[str, Any] = {"num_cpus": 1, "max_retries": _RETRIES}
        if on_gpu := self.device.startswith("cuda"):
            options |= {"num_gpus": 1 / MOST_LANES, "max_calls": 0}  # or each would load anew
        resources, needed = ray.cluster_resources(), "GPU" if on_gpu else "CPU"
        if not resources.get(needed):
            logging.getLogger(__name__).warning("Waiting for the cluster to gain a %s.", needed)
        least = max(1, int(resources.get("CPU", 0))) * _TASKS_A_CORE
        count = min(len(paths), max(least, math.ceil(len(paths) / _MOST_IMAGES_A_TASK)))
        images = ray.data.from_items(list(map(worker.order, paths)), override_num_blocks=count)
        images.context.execution_options.preserve_order = True
        images.context.enable_progress_bars = False
        images.context.execution_no_progress_timeout_s = -1  # one huge image may take an hour
        images.context.raise_original_map_exception = True
        work = partial(worker.run, ray.put(build), self.device)
        # `max_retries` is deprecated with no successor, and without it Ray retries for ever.
        with warnings.catch_warnings(action="ignore"):
            return images.map_batches(work, batch_size=None, **options)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """A caller's own connection is used as it is, and left open."""
        import ray

        with ExitStack() as stack:
            if not ray.is_initialized():
                try:
                    if endpoint := self._endpoint():  # Ray would go on trying for many minutes
                        socket.create_connection(endpoint, _SECONDS_TO_CONNECT).close()
                    ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False)
                except (OSError, RuntimeError) as error:
                    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
                    raise InputError(f"ray {self.address}: cannot connect: {cause}") from error
                stack.callback(ray.shutdown)
            for handler in logging.getLogger("ray.data").handlers:
                if handler.name == "console":  # its log files still get everything
                    stack.callback(handler.setLevel, handler.level)
                    handler.setLevel(logging.CRITICAL)
            yield

    def _endpoint(self) -> tuple[str, int] | None:
        """Ray takes other words, such as "local", for an order to start a cluster."""
        address = self.address
        if address == "auto":
            address = os.environ.get("RAY_ADDRESS") or address
        if address == "auto":
            return None
        host, _, port = address.rpartition(":")
        if not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
            raise InputError(f"ray {address}: give the HOST:PORT of a running cluster, or auto")
        return host.strip("[]"), int(port)

    def _failure(self, error: BaseException) -> InputError:
        last = str(getattr(error, "cause", None) or error).strip().rpartition("\n")[2]
        return InputError(f"ray {self.address}: {last or type(error).__name__}")
