"""The `RandomWalk` recommender: personalised PageRank from the query's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Protocol, Self, runtime_checkable

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, MissingDataError, suggest_spelling
from bizrec_widgets.recommenders.walk import knowledge
from bizrec_widgets.recommenders.walk.clusters import CLUSTER_SOURCES, ItemCluster, ItemClusters
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.reranking import rerank_by_clusters
from bizrec_widgets.recommenders.walk.seeds import find_seeds
from bizrec_widgets.recommenders.walk.solver import compute_item_visits
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.settings import Choice, Setting

RESTART = Setting(
    "Restart",
    "How often the walk jumps back to the client's own industry and items. "
    "High keeps the advice close to the client; low drifts towards what is popular.",
    slider=(0.05, 0.95, 0.05),
    allowed=(0.001, 0.999),
)
_DIAGRAMS = Choice.switch("Diagram catalogue", "Link the items that a diagram of the catalogue shows together.")
_TAXONOMY = Choice(
    "Taxonomy",
    "Let the walk reach related industries: along the tree, or straight from leaf to leaf by their similarity.",
    {None: "off", "tree": "as a tree", "leaves": "as leaf similarity"},
)
_GOAL_WORDS = Choice.switch("Goal words", "Link each case to the words of its free text.")
_CLUSTERS = Choice(
    "Clusters",
    "Items that belong together: chosen together, sharing a word, or listed by an expert.",
    {name: name for name in CLUSTER_SOURCES},
    allows_multiple=True,
)
_RERANK = Choice(
    "Use clusters",
    "Add edges within each cluster, or pull a cluster's items up behind its best one.",
    {False: "as added edges", True: "to re-rank"},
)
_UNSEEDED_NOTE = "Nothing in the query is in the case graph, so the walk starts from every node alike."


@dataclass(frozen=True)
class RandomWalk(Recommender):
    """Personalised PageRank on the graph of cases, items and attribute values. Options add edges from domain knowledge.

    Parameters
    ----------
    restart : float, default 0.3
        The probability that a step jumps back to the query's nodes.
    attributes : list of str, optional
        The attributes whose values are nodes. None takes the schema's first taxonomy or category.
    diagrams : bool, default False
        Link the items that a diagram of the catalogue shows together.
    taxonomy : {None, "tree", "leaves"}
        Link the taxonomy's nodes along the tree, or every two leaves by their similarity.
    goal_words : bool, default False
        Link each case to the words of its free text.
    clusters : list of {"statistical", "linguistic", "expert"}
        Where to take clusters of items from. Mined ones are mined again in each fold.
    accepted : list of lists of str
        Clusters of item ids that an analyst picked among those mined from this same case base.
    rerank : bool, default False
        Move a cluster's items directly below its top-ranked item, instead of linking them.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.RandomWalk(restart=0.5, taxonomy="tree").fit(bz.sample())
    >>> len(model.recommend({"industry": "Energy"}, ["Revenue"], n=3))
    3
    """

    restart: float = RESTART.field(0.3)
    attributes: Sequence[str] | None = None
    diagrams: bool = _DIAGRAMS.field(False)
    taxonomy: str | None = _TAXONOMY.field(None)
    goal_words: bool = _GOAL_WORDS.field(False)
    clusters: Sequence[str] = _CLUSTERS.field(())
    accepted: Sequence[ItemCluster] = ()
    rerank: bool = _RERANK.field(False)
    caches_scores = True

    def __post_init__(self) -> None:
        """Validate the settings and convert lists to tuples."""
        super().__post_init__()
        if self.attributes is not None:
            object.__setattr__(self, "attributes", tuple(normalize_ids(self.attributes, "attributes")))
        if not isinstance(self.accepted, list | tuple) or any(isinstance(cluster, str) for cluster in self.accepted):
            raise InputError(f"accepted must be a list of lists of item ids, not {self.accepted!r}.")
        object.__setattr__(self, "accepted", tuple(tuple(normalize_ids(cluster, "items")) for cluster in self.accepted))

    def score(self, queries: Queries) -> Scores:
        """Return each item's stationary probability in the walk from each query."""
        graph = self.get_graph(queries)
        scores = self.build_scores(queries, compute_item_visits(queries, graph, self.restart))
        return replace(scores, notes={_UNSEEDED_NOTE: queries.per_batch(find_seeds, graph).is_unseeded})

    def get_graph(self, queries: Queries) -> CaseGraph:
        """Return the cached graph of the queries' partition. Walks that differ only in `restart` share it."""
        attributes = self.resolve_attributes(queries.case_base)
        clusters = None if self.rerank else self._get_item_clusters(queries)
        return queries.fit_partition(_build_graph, attributes, self.diagrams, self.taxonomy, clusters)

    def build_scores(self, queries: Queries, visits: Array) -> Scores:
        """Return `visits`, [queries, partition items], as `Scores`, re-ranked by cluster if `rerank` is set."""
        clusters = self._get_item_clusters(queries) if self.rerank else None
        if clusters is not None and clusters.members:
            visits = rerank_by_clusters(queries, visits, clusters)
        return Scores.from_table(queries, visits)

    def resolve_attributes(self, cases: CaseBase) -> tuple[Attribute, ...]:
        """Return the attributes whose values are nodes: `attributes`, plus those that `taxonomy` and `goal_words`
        need.
        """
        kinds = list(cases.kinds.values())
        if self.attributes is None:
            node_kinds = [kind for kind in kinds if kind.is_in_default_graph][:1]
        else:
            node_kinds = [cases.get_column_kind(cases.schema.attribute(name).name) for name in self.attributes]
        for kind in node_kinds:
            if not kind.makes_nodes:
                raise InputError(f"the {kind.name} {kind.column!r} makes no nodes. Choose a category, taxonomy or set.")
        if self.taxonomy:
            node_kinds += [kind for kind in kinds if kind.tree is not None][:1]
        if self.goal_words:
            node_kinds += [kind for kind in kinds if kind.is_free_text]
        return tuple(dict.fromkeys(kind.attribute for kind in node_kinds))

    def _get_item_clusters(self, queries: Queries) -> ItemClusters | None:
        """Return the clusters from `accepted` and `clusters`, or None if both are empty."""
        if not self.clusters and not self.accepted:
            return None
        return queries.fit_case_base(_gather_clusters, self.clusters, self.accepted, queries.fit_cache)

    @property
    def subtracts(self) -> bool:
        """False with mined clusters, which depend on every case."""
        return not set(self.clusters) - {"expert"}

    @property
    def explaining_walk(self) -> RandomWalk:
        return self

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return frozenset([ITEMS, *(attribute.name for attribute in self.resolve_attributes(cases))])

    def get_caveats(self, held_out: bool) -> tuple[str, ...]:
        """Warn that `accepted` clusters leak information from the held-out cases."""
        if self.accepted:
            return ("optimistic, since the accepted clusters were mined from these same cases.",)
        return ()

    def check(self, cases: CaseBase) -> None:
        """Raise `MissingDataError` if an option needs data that `cases` lacks, and `InputError` for an unknown name."""
        self.resolve_attributes(cases)
        if self.diagrams and cases.diagrams.empty:
            raise MissingDataError("there is no diagram catalogue. Add a table 'diagrams'.")
        if "expert" in self.clusters and cases.clusters.empty:
            raise MissingDataError("there are no expert clusters. Add a table 'clusters'.")
        if self.taxonomy and not _has_taxonomy(cases):
            raise MissingDataError("no attribute is a taxonomy. Add a table 'taxonomy'.")
        if self.goal_words and not _has_free_text(cases):
            raise MissingDataError("no attribute is free text, so there are no goal words.")
        for item in chain.from_iterable(self.accepted):
            if item not in cases.item_ids:
                hint = suggest_spelling(item, cases.item_ids)
                raise InputError(f"an accepted cluster holds {item!r}, which is no item. {hint}")

    def adapt_to_cases(self, cases: CaseBase, strict: bool = False) -> Self:
        """Drop the attributes and accepted items that `cases` lacks. If `strict`, also disable options without data."""
        accepted = [tuple(item for item in cluster if item in cases.item_ids) for cluster in self.accepted]
        walk = replace(self, accepted=accepted)
        node_attribute_keys = {normalize_header(name) for name, kind in cases.kinds.items() if kind.makes_nodes}
        if not node_attribute_keys.issuperset(map(normalize_header, self.attributes or ())):
            walk = replace(walk, attributes=None)
        if not strict:
            return walk
        return replace(
            walk,
            diagrams=self.diagrams and not cases.diagrams.empty,
            taxonomy=self.taxonomy if _has_taxonomy(cases) else None,
            goal_words=self.goal_words and _has_free_text(cases),
            clusters=[source for source in self.clusters if source != "expert" or not cases.clusters.empty],
        )


@runtime_checkable
class HasExplainingWalk(Protocol):
    """A recommender whose recommendations can be explained by the paths of a random walk."""

    @property
    def explaining_walk(self) -> RandomWalk:
        """The walk whose paths are shown."""


def find_explaining_walk(recommender: Recommender) -> RandomWalk | None:
    """Return the first explaining walk in `recommender` or its parts, or None."""
    members = (member for member in recommender.family if isinstance(member, HasExplainingWalk))
    return next((member.explaining_walk for member in members), None)


def _has_taxonomy(cases: CaseBase) -> bool:
    return any(kind.tree is not None for kind in cases.kinds.values())


def _has_free_text(cases: CaseBase) -> bool:
    return any(kind.is_free_text for kind in cases.kinds.values())


def _gather_clusters(
    cases: CaseBase, sources: Sequence[str], accepted: Sequence[ItemCluster], cache: Cache
) -> ItemClusters:
    """Return the `accepted` clusters followed by those of `sources`. Each source is cached separately."""
    clusters = list(accepted)
    for source in sources:
        clusters += cache.fit_case_base(CLUSTER_SOURCES[source], cases).values()
    return ItemClusters(clusters)


def _build_graph(
    partition: Partition,
    attributes: tuple[Attribute, ...],
    diagrams: bool,
    taxonomy: str | None,
    clusters: ItemClusters | None,
) -> CaseGraph:
    """Return the graph of `partition` with the requested knowledge edges."""
    cases = partition.case_base
    edges = knowledge.build_diagram_edges(cases) if diagrams else []
    for attribute in attributes:
        tree = cases.get_column_kind(attribute.name).tree
        if tree is not None and taxonomy == "tree":
            edges += knowledge.build_tree_edges(tree, attribute.name)
        if tree is not None and taxonomy == "leaves":
            edges += knowledge.build_leaf_edges(tree, attribute.name)
    if clusters is not None:
        edges += knowledge.build_cluster_edges(clusters.members)
    return CaseGraph(partition, attributes, edges)
