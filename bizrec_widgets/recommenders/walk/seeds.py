"""The seeds of a batch: the nodes that each walk restarts from."""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, gather_entries, get_row_indices, with_values
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.scoring.queries import Queries


class WalkSeeds(NamedTuple):
    """Each query's seeds in the graph without its absent cases. They do not depend on the restart probability."""

    absent_links: Sparse  # [profiles, features]: the links to absent cases
    seeds: Sparse  # [queries, features]: the query's nodes that still have an edge
    is_unseeded: Array  # [queries]: true if there is no seed, so the prior is uniform over all nodes


def find_seeds(queries: Queries, graph: CaseGraph) -> WalkSeeds:
    absent_links = queries.absent_in_partition @ graph.links
    nodes = graph.encode_queries(queries)
    removed_degrees = gather_entries(absent_links, queries.profile[get_row_indices(nodes)], nodes.indices)
    seeds = with_values(nodes, graph.degrees[nodes.indices] > removed_degrees)
    return WalkSeeds(absent_links, seeds, np.diff(seeds.indptr) == 0)
