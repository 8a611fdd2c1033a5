"""Joining a script, its settings and the traced layers that it calls into one graph."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx_ir.passes import common
from onnxscript import ir, opset20, script, values

op = opset20
scripted = script(default_opset=op)
layers = values.Opset("layers", 1)  # in a script, `layers.Name(...)` calls a traced module

FLOAT, DOUBLE = int(ir.DataType.FLOAT), int(ir.DataType.DOUBLE)
BYTE, INT32, INT64 = int(ir.DataType.UINT8), int(ir.DataType.INT32), int(ir.DataType.INT64)

Ports = Mapping[str, tuple[int, Sequence[int | str]]]  # each name's type and shape

IMAGE: Ports = {"image": (BYTE, ("height", "width", 3))}
RESULTS: Ports = {"scores": (FLOAT, ("found",)), "labels": (INT64, ("found",))}


def linked(
    main: Any,
    inputs: Ports,
    outputs: Ports,
    settings: Mapping[str, Any],
    called: Sequence[ir.Function] = (),
) -> ir.Model:
    """A graph of standard operators. The arguments of `main` are `inputs`, or else `settings`."""
    model = ir.serde.deserialize_model(main.to_model_proto())
    graph = model.graph
    for given in list(graph.inputs):
        if given.name not in inputs:
            graph.inputs.remove(given)
            given.const_value = ir.tensor(np.asarray(settings[str(given.name)]), name=given.name)
            graph.register_initializer(given)
    model.functions.update({function.identifier(): function for function in called})
    common.InlinePass()(model)
    common.RemoveUnusedNodesPass()(model)
    common.LiftConstantsToInitializersPass()(model)
    common.ClearMetadataAndDocStringPass()(model)  # stack traces, which name local paths
    model.opset_imports.clear()
    model.opset_imports[""] = op.version
    model.producer_name, model.producer_version = "sppnet", version("sppnet")
    for number, value in enumerate(_values(graph)):
        value.name = f"v{number}"  # must differ across nested graphs too
    for number, node in enumerate(graph.all_nodes()):
        node.name = f"n{number}"
    ports = list(zip([*graph.inputs, *graph.outputs], {**inputs, **outputs}.items(), strict=True))
    for value, (name, (kind, _)) in ports:
        value.name, value.dtype = name, ir.DataType(kind)
    _name_casts(model)
    for value in _values(graph):
        if value.shape is not None and value.shape.is_dynamic():
            value.shape = None  # two traces may use one symbol for different lengths
    for value, (_, (_, shape)) in ports:
        value.shape = ir.Shape(shape)
    return model


def _name_casts(model: ir.Model) -> None:
    """Turn `CastLike` into `Cast`. onnxruntime warns of each one that it meets among constants."""
    common.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    for node in model.graph.all_nodes():
        if node.op_type == "CastLike" and (like := node.inputs[1]) is not None and like.dtype:
            node.op_type, node.attributes["to"] = "Cast", ir.AttrInt64("to", like.dtype)
            node.resize_inputs(1)


def _values(graph: ir.Graph) -> list[ir.Value]:
    graphs = graph, *graph.subgraphs()
    given = [value for one in graphs for value in (*one.inputs, *one.initializers.values())]
    return given + [value for one in graphs for node in one for value in node.outputs]
