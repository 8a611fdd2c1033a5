"""Turning a module into a function that a script can call, for inputs of any size."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import onnxruntime
import torch
from onnxscript import ir
from torch import Tensor, nn

from sppnet.deploy.linking import layers, op
from sppnet.errors import InputError

_MOST_BYTES = 2 * 10**9  # of a protocol buffer, less room for the operators
_TOLERANCE = 0.01  # of the largest value. Rounding gives far less, and a wrong trace far more.


def traced(module: nn.Module, example: Sequence[Tensor], other: Sequence[Tensor]) -> ir.Function:
    """The axes in which the two sets of inputs differ may have any length.

    A trace of unknown code may keep its example's size, so the first output is checked on `other`.
    """
    if sum(weight.nbytes for weight in module.state_dict().values()) > _MOST_BYTES:
        raise InputError("its network is too large for one ONNX file, which holds 2 GB")
    free = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis in range(a.dim()) if a.size(axis) != b.size(axis)}
        for a, b in zip(example, other, strict=True)
    )
    module.eval().requires_grad_(False)
    try:
        with _quietly():
            program = torch.onnx.export(
                module,
                tuple(example),
                dynamic_shapes=free,
                opset_version=op.version,
                optimize=False,
                verbose=False,
            )
        assert program is not None
        found = _first_output(program.model, other)
    except Exception as error:  # those of onnxruntime have no closer base
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"its network cannot be put in an ONNX graph ({cause})") from error
    expected = module(*other)[0].numpy()
    limit = _TOLERANCE * abs(expected).max()
    if found.shape != expected.shape or not abs(found - expected).max() <= limit:
        raise InputError("its network gives other answers as an ONNX graph")
    return _as_function(type(module).__name__, program.model.graph)


def _first_output(model: ir.Model, inputs: Sequence[Tensor]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    stored = ir.to_proto(model).SerializeToString()
    session = onnxruntime.InferenceSession(stored, options, ["CPUExecutionProvider"])
    pairs = zip(session.get_inputs(), inputs, strict=True)
    return session.run(None, {port.name: tensor.numpy() for port, tensor in pairs})[0]


def _as_function(name: str, graph: ir.Graph) -> ir.Function:
    """A function has no initializers, so the weights become constants."""
    while graph.initializers:
        _, weight = graph.initializers.popitem()
        constant = ir.node("Constant", [], {"value": weight.const_value})  # type: ignore[dict-item]
        graph.insert_before(graph[0], constant)
        ir.convenience.replace_all_uses_with(weight, constant.outputs[0])
    return ir.Function(layers.domain, name, graph=graph, attributes=[])


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, which no user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
