"""Edges pass around boxes, wherever the user has put those."""

import random

import numpy as np
import pytest

from onnxsmith.layout.diagram import Options
from onnxsmith.layout.geometry import grown, polyline, turned
from onnxsmith.layout.overview import first_scene
from onnxsmith.model import Scopes
from tests.support.drawing import stacked_net


@pytest.mark.parametrize("horizontal", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_no_edge_runs_behind_a_box_after_moves(seed, horizontal):
    draw = random.Random(seed)
    scene = first_scene(Scopes(stacked_net(3)).main, Options(horizontal=horizontal), lambda *_: 40)
    for box in draw.sample(scene.top.boxes, 5):
        while True:
            scene.move({box: (draw.randint(-200, 200), draw.randint(-300, 300))})
            if list(scene.items_in(grown(scene.rect_of(box), 26, 26))) == [box]:
                break
    layout = scene.top.layout
    boxes = np.array([grown(turned(rect, horizontal), -1, -1) for rect in layout.rects])
    for route in filter(None, layout.routes):
        corners = np.array(polyline([point[::-1] if horizontal else point for point in route]))
        x, y = np.linspace(corners[:-1], corners[1:], 50).reshape(-1, 2).T[:, :, None]
        inside = (boxes[:, 0] < x) & (x < boxes[:, 2]) & (boxes[:, 1] < y) & (y < boxes[:, 3])
        assert not inside.any(), route
