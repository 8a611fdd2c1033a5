import pytest
import torch
from torch.testing import assert_close

from sppnet import SpatialPyramidPool, WindowPool

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")
FREE = torch.export.Dim.DYNAMIC


class Layers(torch.nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, maps, windows, index):
        return [
            layer(maps, windows, index) if isinstance(layer, WindowPool) else layer(maps)
            for layer in self.layers
        ]


def check_export(model, sizes, random_windows):
    """Export at 12x12, then compare with eager at each size."""

    def inputs(images, height, width, count):
        maps = torch.randn(images, 3, height, width) - 3
        maps[0, 1, height // 2, width // 2], maps[0, 2] = torch.nan, -torch.inf
        return maps, random_windows(count, height, width), torch.randint(images, (count,))

    shapes = {0: FREE, 2: FREE, 3: FREE}, {0: FREE}, {0: FREE}
    program = torch.onnx.export(
        model.eval(), inputs(2, 12, 12, 5), dynamic_shapes=shapes, verbose=False
    )
    graph = program.model_proto
    assert {node.domain for node in graph.graph.node} == {""}
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    for size in sizes:
        tensors = inputs(*size)
        feed = dict(zip(["maps", "windows", "index"], (t.numpy() for t in tensors), strict=True))
        outputs = session.run(
            None, {given.name: feed[given.name] for given in session.get_inputs()}
        )
        assert_close(
            [torch.from_numpy(output) for output in outputs], model(*tensors), equal_nan=True
        )


def test_one_graph_serves_every_size_and_window_count(random_windows):
    model = Layers(
        SpatialPyramidPool((3, 1)),
        *(WindowPool([(2, 3)], mode) for mode in ("max", "area")),
    )
    sizes = [(3, 13, 17), (1, 5, 9), (1, 1, 1)]
    check_export(model, [(*size, count) for size in sizes for count in (0, 1, 50)], random_windows)


def test_fixed_window_rules(random_windows):
    model = Layers(
        SpatialPyramidPool((3,), rule="sliding"), SpatialPyramidPool((4,), "avg", "padded")
    )
    check_export(model, [(1, 13, 17, 1), (3, 6, 9, 1)], random_windows)
