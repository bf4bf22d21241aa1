"""Node positions for a network in which every label is visible."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse

_MAX_ROW_JITTER = 8  # In pixels. Without it, an edge within a row would pass through the nodes in between.


def compute_positions(adjacency: Sparse, sizes: Array, width: float) -> tuple[Array, float]:
    """Pack one box per node into rows without overlap, in the order of a spring layout.

    `sizes` is [nodes, 2]: the width and height of each box. Returns the bottom centre of each box as [nodes, 2],
    with y increasing downward, and the total height. All lengths are in pixels.
    """
    import networkx as nx

    degrees = adjacency.sum(axis=1).clip(1)
    weights = adjacency.toarray() / np.sqrt(np.outer(degrees, degrees))  # Keeps hubs from collapsing the layout.
    layout = nx.spring_layout(nx.from_numpy_array(weights), iterations=60, seed=0)
    spring_x, spring_y = np.array(list(layout.values())).reshape(-1, 2).T

    positions = np.empty((len(sizes), 2))
    height = 0.0
    for row in _split_into_rows(np.argsort(spring_y), sizes[:, 0], width):
        nodes = sorted(row, key=spring_x.__getitem__)
        slot_widths = sizes[nodes, 0] + (width - sizes[nodes, 0].sum()) / len(nodes)
        height += sizes[nodes, 1].max() + _MAX_ROW_JITTER
        positions[nodes, 0] = slot_widths.cumsum() - slot_widths / 2
        positions[nodes, 1] = height
    positions[:, 1] -= np.random.default_rng(0).uniform(0, _MAX_ROW_JITTER, len(sizes))
    return positions, height


def _split_into_rows(nodes: Array, box_widths: Array, width: float) -> list[list[int]]:
    """Split `nodes`, in order, into rows whose `box_widths` sum to at most `width`."""
    rows: list[list[int]] = []
    for node in nodes.tolist():
        if not rows or box_widths[[*rows[-1], node]].sum() > width:
            rows.append([])
        rows[-1].append(node)
    return rows
