"""Reference implementations of each method, on plain Python data with scikit-learn and networkx.

Nothing here imports the package.
"""

import math
from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.stats import percentileofscore
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.synthetic import ORDINAL_LEVELS, TAXONOMY_PARENTS


def select_partition_cases(dataset, query):
    return {key: case for key, case in dataset.cases.items() if query["process"] in (None, case["process"])}


def score_popular(dataset, query, shown=()):
    return dict(Counter(item for case in select_partition_cases(dataset, query).values() for item in case["items"]))


def rank_items(dataset, query, scores, excluded):
    counts, top = score_popular(dataset, query), max(map(abs, scores.values()), default=0) or 1
    listed = [item for item in scores if item not in excluded]
    return sorted(listed, key=lambda item: (-round(scores[item] / top, 10), -counts[item], item))


def select_neighbours(similarities, count):
    """Return (similarity, fractional vote) by neighbour. Those tied at the last rank share the remaining votes."""
    positive = {key: value for key, value in similarities.items() if value > 1e-9}
    neighbours = {}
    for key, value in positive.items():
        higher_count = sum(other > value + 1e-11 for other in positive.values())
        tied_count = sum(abs(other - value) <= 1e-11 for other in positive.values())
        if higher_count < count:
            neighbours[key] = (value, min((count - higher_count) / tied_count, 1))
    return neighbours


def list_ancestors(node):
    """Return `node` and its ancestors, nearest first."""
    return [node, *list_ancestors(TAXONOMY_PARENTS[node])] if node else []


def compute_tfidf_cosines(documents, query_text):
    if not any(documents.values()):
        return dict.fromkeys(documents, 0)
    vectorizer = TfidfVectorizer(token_pattern=r"\w+")
    matrix = vectorizer.fit_transform(documents.values())
    return dict(zip(documents, (matrix @ vectorizer.transform([query_text]).T).toarray()[:, 0], strict=True))


def compute_local_similarity(name, query_value, case_value, column):
    if name == "industry":
        common = next(node for node in list_ancestors(query_value) if node in list_ancestors(case_value))
        return 1 if common in (query_value, case_value) else (len(list_ancestors(common)) - 1) / 3
    if name == "readers":
        return len(query_value & case_value) / len(query_value | case_value)
    if name == "size":
        return 1 - abs(ORDINAL_LEVELS.index(query_value) - ORDINAL_LEVELS.index(case_value)) / 3
    if name == "assets":
        return (
            1
            - abs(percentileofscore(column, query_value, "mean") - percentileofscore(column, case_value, "mean")) / 100
        )
    if name == "country" or min(column) == max(column):
        return float(query_value == case_value)
    span = max(column) - min(column)
    if name == "age":
        return max(0, 1 - abs(query_value - case_value) / span)
    return float(len({min(max((value - min(column)) * 3 // span, 0), 2) for value in (query_value, case_value)}) == 1)


def compute_similarities(dataset, query, shown, weights):
    def join_item_names(items):
        return " ".join(dataset.names[item] or item for item in items)

    parts = {}
    for name in weights:
        if name == "items":
            if shown:
                parts[name] = compute_tfidf_cosines(
                    {key: join_item_names(case["items"]) for key, case in dataset.cases.items()}, join_item_names(shown)
                )
        elif query[name] is None:
            continue
        elif name == "goal":
            parts[name] = compute_tfidf_cosines(
                {key: case[name] or "" for key, case in dataset.cases.items()}, query[name]
            )
        else:
            column = {key: case[name] for key, case in dataset.cases.items() if case[name] is not None}
            parts[name] = {
                key: compute_local_similarity(name, query[name], value, [*column.values()])
                for key, value in column.items()
            }
    total = sum(weights[name] for name in parts) or 1
    return {
        key: sum(weights[name] * parts[name].get(key, 0) for name in parts) / total
        for key in select_partition_cases(dataset, query)
    }


def sum_votes(dataset, neighbours, power=1):
    scores = Counter()
    for key, (similarity, share) in neighbours.items():
        scores.update(dict.fromkeys(dataset.cases[key]["items"], share * similarity**power))
    return dict(scores)


def score_case_based(dataset, query, shown, weights, neighbours):
    return sum_votes(dataset, select_neighbours(compute_similarities(dataset, query, shown, weights), neighbours))


def build_case_graph(dataset, query):
    graph = nx.Graph()
    for key, case in select_partition_cases(dataset, query).items():
        graph.add_edges_from((("case", key), ("item", item)) for item in case["items"])
        if case["industry"]:
            graph.add_edge(("case", key), ("industry", case["industry"]))
    return graph


def score_walk(dataset, query, shown, restart, graph=None, more_seeds=()):
    graph = build_case_graph(dataset, query) if graph is None else graph
    nodes = [("industry", query["industry"]), *(("item", item) for item in shown), *more_seeds]
    seeds = [node for node in nodes if node in graph] or list(graph)
    prior = dict.fromkeys(seeds, 1)
    ranks = nx.pagerank(graph, 1 - restart, prior, max_iter=5000, tol=2e-15) if seeds else {}
    reached = {node for part in nx.connected_components(graph) if part & set(seeds) for node in part}
    return {item: ranks["item", item] for item in score_popular(dataset, query) if ("item", item) in reached}


def score_walk_with_knowledge(dataset, query, shown, restart, leaves):
    graph = build_case_graph(dataset, query)
    for key, case in select_partition_cases(dataset, query).items():
        graph.add_edges_from((("case", key), ("word", word)) for word in (case["goal"] or "").split())
    for name, items in dataset.diagrams.items():
        graph.add_edges_from((("diagram", name), ("item", item)) for item in items)
    for cluster in (dataset.expert_cluster, list(dataset.names)[2:4]):
        graph.add_edges_from(combinations([("item", item) for item in cluster], 2))
    if leaves:
        for first, second in combinations(TAXONOMY_PARENTS.keys() - TAXONOMY_PARENTS.values(), 2):
            if weight := compute_local_similarity("industry", first, second, None):
                graph.add_edge(("industry", first), ("industry", second), weight=weight)
    else:
        graph.add_edges_from(
            (("industry", node), ("industry", parent)) for node, parent in TAXONOMY_PARENTS.items() if parent
        )
    return score_walk(dataset, query, shown, restart, graph, [("word", word) for word in (query["goal"] or "").split()])


def score_local_walk(dataset, query, shown, weights, neighbours, restart):
    nearest = select_neighbours(compute_similarities(dataset, query, shown, weights), neighbours)
    local_dataset = dataset.without_cases(dataset.cases.keys() - nearest.keys())
    unmerged_graph, graph = build_case_graph(local_dataset, query), nx.Graph()
    for key, (_, share) in nearest.items():
        node = ("case", key) if share == 1 else "the tied cases"
        for feature in unmerged_graph.adj.get(("case", key), ()):
            previous_weight = graph.get_edge_data(node, feature, {"weight": 0})["weight"]
            graph.add_edge(node, feature, weight=previous_weight + share)
    return score_walk(local_dataset, query, shown, restart, graph)


def score_category_blend(dataset, query, shown, excluded, base):
    def compute_share(item, depth):
        path = dataset.categories[item][:depth]
        return (
            sum(dataset.categories[other][:depth] == path for other in shown) / len(shown) if shown and path[-1] else 0
        )

    scaled = scale_min_max(base, score_popular(dataset, query).keys() - set(excluded))
    category_scores = {item: 0.17 * compute_share(item, 1) + 0.52 * compute_share(item, 2) for item in scaled}
    return {
        item: 0.31 * scaled[item] + category_scores[item] for item in scaled if item in base or category_scores[item]
    }


def score_confidence_hybrid(holdings, profiles, item_profiles, shown, profile, neighbours):
    """`holdings` and `profiles` map customers to sets, and `encode_item_terms` items to sets."""

    def compute_contributions(subject, subject_profile, others, other_profiles):
        similar = {}
        for key, other_set in others.items():
            behaviour_weight = min(len(subject), len(other_set)) / (min(len(subject), len(other_set)) + 5)
            similar[key] = behaviour_weight * compute_cosine(subject, other_set) + (
                1 - behaviour_weight
            ) * compute_cosine(subject_profile, other_profiles[key])
        mean, deviation = np.mean([*similar.values()]), np.std([*similar.values()])
        nearest = select_neighbours(similar, neighbours)
        total = sum(value * share for value, share in nearest.values())
        return {
            key: (share * value / total, share * max((value - mean) / deviation, 0) / neighbours)
            for key, (value, share) in nearest.items()
        }

    buyers = {item: {key for key, items in holdings.items() if item in items} for item in item_profiles}
    customers, scores = compute_contributions(shown, profile, holdings, profiles), {}
    for item in buyers.keys() - shown:
        others = {other: other_buyers for other, other_buyers in buyers.items() if other != item}
        items = compute_contributions(buyers[item], item_profiles[item], others, item_profiles)
        p_i, c_i = np.sum([(0, 0), *(items[other] for other in items.keys() & shown)], axis=0)
        p_u, c_u = np.sum([(0, 0), *(customers[key] for key in customers.keys() & buyers[item])], axis=0)
        if p_i + p_u:
            scores[item] = (c_i * p_i + c_u * p_u) / (c_i + c_u) if c_i + c_u else (p_i + p_u) / 2
    return scores


def scale_min_max(scores, candidates):
    values = {item: scores.get(item, 0) for item in candidates}
    low, high = min(values.values(), default=0), max(values.values(), default=0)
    return {item: (value - low) / (high - low) if high - low > 1e-11 else 0 for item, value in values.items()}


def score_hybrid(dataset, query, shown, excluded, first, second, beta):
    threshold = np.mean([len(case["items"]) for case in dataset.cases.values()]) / 2 or 1
    alpha = 1 - (1 - beta) * min(len(shown), threshold) / threshold
    candidates = score_popular(dataset, query).keys() - set(excluded)
    first_scaled, second_scaled = scale_min_max(first, candidates), scale_min_max(second, candidates)
    return {
        item: alpha * first_scaled[item] + (1 - alpha) * second_scaled[item] for item in candidates & {*first, *second}
    }


def compute_cosine(first, second):
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)


def score_user_knn(dataset, query, shown, neighbours):
    cosines = {
        key: compute_cosine(set(shown), case["items"]) for key, case in select_partition_cases(dataset, query).items()
    }
    return sum_votes(dataset, select_neighbours(cosines, neighbours))


def score_item_knn(dataset, query, shown, neighbours):
    pool = select_partition_cases(dataset, query)
    holders = {
        item: {key for key, case in pool.items() if item in case["items"]} for item in score_popular(dataset, query)
    }
    scores = Counter()
    for item in holders.keys() & set(shown):
        others = {other: compute_cosine(holders[item], holders[other]) for other in holders if other != item}
        scores.update({other: value * share for other, (value, share) in select_neighbours(others, neighbours).items()})
    return dict(scores)
