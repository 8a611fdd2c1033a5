import numpy as np
import pytest
from PIL import Image

from sppnet.features.tiles import render_tiles, tiles_of
from sppnet.features.views import TURNS, View


@pytest.fixture(scope="module")
def picture():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (150, 230, 3), np.uint8))


def test_every_place_has_one_owner_with_its_halo_on_the_stride_grid():
    rng = np.random.default_rng(0)
    for _ in range(100):
        multiple, halo, side = (int(rng.integers(*r)) for r in [(1, 33), (0, 70), (40, 300)])
        view = View.of(tuple(rng.integers(1, 400, 2).tolist()), 1, multiple)
        owners = np.zeros(view.canvas[::-1], int)
        for tile in tiles_of(view, multiple, halo, side):
            (x, y), (width, height) = tile.origin, tile.canvas
            owners[y : y + height, x : x + width][tile.owned_cells(1)] += 1
            assert not (np.array([*tile.origin, *tile.canvas, *tile.owned]) % multiple).any()
            margins = np.abs(np.subtract(tile.owned, (0, 0, width, height)))
            at_edge = np.equal((x, y, x + width, y + height), (0, 0, *view.canvas))
            assert ((margins >= halo) | at_edge).all()
            assert max(tile.canvas) <= max(side, 3 * (halo + multiple))
        assert (owners == 1).all()


@pytest.mark.parametrize("turn", range(TURNS))
def test_tiles_show_what_the_whole_view_does(picture, turn):
    views = [View.of(picture.size, zoom, 16, turn, (0.3, 0.9)) for zoom in (0.7, 1.6)]
    whole = {view.resized: view.render(picture).astype(int) for view in views}
    wanted = [tile for view in views for tile in tiles_of(view, 16, 16, 80)]
    rendered = dict(render_tiles(picture, wanted, None))
    assert len(rendered) == len(wanted) > 20
    for tile, pixels in rendered.items():
        (x, y), (width, height) = tile.origin, tile.canvas
        assert abs(whole[tile.resized][y : y + height, x : x + width] - pixels).max() <= 2


@pytest.mark.parametrize("size", [(1, 1), (5, 5), (3, 900)])
def test_a_small_image_is_one_tile(size):
    wanted = tiles_of(View.of(size, 1, 32), 32, 64)
    ((tile, pixels),) = render_tiles(Image.new("L", size), wanted, None)
    assert tile.owned == (0, 0, *tile.canvas) and pixels.shape == (*tile.canvas[::-1], 3)
