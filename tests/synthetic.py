"""Small synthetic case bases for tests, both random and explicit."""

import random
from dataclasses import dataclass

import pandas as pd

import bizrec_widgets as bz

TAXONOMY_PARENTS = {
    "all": "",
    "goods": "all",
    "services": "all",
    "food": "goods",
    "steel": "goods",
    "banks": "services",
}
TAXONOMY_PARENTS |= {"dairy": "food", "bread": "food"}
ORDINAL_LEVELS = ["small", "medium", "large", "huge"]
WORDS = ["cost", "sales", "margin", "region", "month", "stock", "staff", "rate", "net"]
SCHEMA = {
    "partition": "process",
    "group": "customer",
    "attributes": {
        "industry": {"kind": "taxonomy"},
        "country": {"kind": "category"},
        "readers": {"kind": "set"},
        "goal": {"kind": "text"},
        "assets": {"kind": "number"},
        "age": {"kind": "number", "scale": "linear"},
        "price": {"kind": "number", "bins": 3},
        "size": {"kind": "ordinal", "levels": ORDINAL_LEVELS},
    },
}


@dataclass
class SyntheticDataset:
    """`cases` maps a case id to its columns, with the set of its items under "items". None is a blank cell."""

    cases: dict
    names: dict
    categories: dict
    diagrams: dict

    def to_tables(self):
        rows = [{"case_id": case_id, **case} for case_id, case in self.cases.items()]
        return {
            "cases": pd.DataFrame(rows, dtype=object),
            "items": pd.DataFrame(
                [(item, name, *self.categories[item]) for item, name in self.names.items()],
                columns=["item", "name", "category", "subcategory"],
            ),
            "taxonomy": pd.DataFrame(TAXONOMY_PARENTS.items(), columns=["node", "parent"]),
            "diagrams": pd.DataFrame(
                [(name, item) for name, items in self.diagrams.items() for item in items], columns=["diagram", "item"]
            ),
            "clusters": pd.DataFrame(
                [("k", item) for item in self.expert_cluster] + [("l", item) for item in list(self.names)[2:4]],
                columns=["cluster", "item"],
            ),
        }

    @property
    def expert_cluster(self):
        return list(self.names)[:3]

    def load(self):
        return bz.load(self.to_tables(), SCHEMA)

    def get_group_case_ids(self, case_id):
        customer = self.cases[case_id]["customer"]
        return [
            other
            for other, case in self.cases.items()
            if other == case_id or (customer and case["customer"] == customer)
        ]

    def without_cases(self, case_ids):
        cases = {case_id: case for case_id, case in self.cases.items() if case_id not in case_ids}
        return SyntheticDataset(cases, self.names, self.categories, self.diagrams)


def make_random_dataset(seed, max_case_count=14, dense=False):
    """Return a dataset with few distinct values and many blanks, so ties and disconnected graphs are common."""
    rng = random.Random(seed)
    items = [f"i{number:02}" for number in range(14 if dense else rng.choice([4, 9, 25, 90]))]
    has_item_names = rng.random() < 0.7
    names = {item: " ".join(rng.choices(WORDS, k=rng.randint(1, 3))) if has_item_names else None for item in items}
    processes, max_item_count = rng.choice([["p"], ["p", "q"], ["p", "p", "q", None]]), rng.choice([2, 4, len(items)])

    def blank_at_random(value):
        return value if rng.random() < 0.8 else None

    cases = {
        f"c{number:02}": {
            "customer": blank_at_random(f"k{rng.randrange(10)}"),
            "process": rng.choice(processes),
            "industry": blank_at_random(rng.choice(list(TAXONOMY_PARENTS))),
            "country": blank_at_random(rng.choice(["ch", "de", "fr"])),
            "readers": blank_at_random(set(rng.sample(["board", "staff", "heads"], rng.randint(1, 3)))),
            "goal": blank_at_random(" ".join(rng.choices([*WORDS, f"own{number}"], k=rng.randint(1, 5)))),
            "assets": blank_at_random(rng.choice([1, 2, 2, 5, 80, 9000])),
            "age": blank_at_random(rng.randrange(60)),
            "price": blank_at_random(rng.random()),
            "size": blank_at_random(rng.choice(ORDINAL_LEVELS)),
            "items": set(rng.sample(items, rng.randint(2, 8) if dense else rng.randint(number < 2, max_item_count))),
        }
        for number in range(max_case_count if dense else rng.randint(4, max_case_count))
    }
    categories = {item: (blank_at_random(rng.choice("AB")), blank_at_random(rng.choice("xy"))) for item in items}
    diagrams = {f"d{number}": set(rng.sample(items, 3)) for number in range(2)}
    return SyntheticDataset(cases, names, categories, diagrams)


def make_random_weights(seed):
    rng = random.Random(seed)
    return {name: rng.choice([0, rng.random()]) for name in SCHEMA["attributes"]} | {"country": 0.1, "items": 0.5}


def make_cases_from_items(schema=None, **items_by_case):
    """`make_cases_from_items(c1="a b", c2="b")` returns a case base of two cases with no attributes."""
    frame = pd.DataFrame({"case_id": list(items_by_case), "items": [text.split() for text in items_by_case.values()]})
    return bz.load(frame, schema or {})


def make_two_cluster_cases(case_count=240, shuffled=False):
    """The attribute `camp` determines the items and `noise` does not, but the schema weights `noise` higher."""
    rng = random.Random(0)
    clusters = [rng.choice("ab") for _ in range(case_count)]
    items = [
        [
            f"{item_cluster}{n}"
            for item_cluster in "ab"
            for n in range(12)
            if rng.random() < (0.8 if item_cluster == cluster else 0.15) / (1 + n / 4)
        ]
        for cluster in clusters
    ]
    frame = pd.DataFrame(
        {"case_id": range(case_count), "camp": clusters, "noise": [rng.choice("uvwxyz") for _ in clusters]}
    )
    schema = {
        "attributes": {"camp": {"kind": "category", "weight": 0.01}, "noise": {"kind": "category", "weight": 0.9}}
    }
    if shuffled:
        rng.shuffle(items)
    return bz.load(frame.assign(items=items), schema)


def permute_identifiers(dataset, seed=0):
    """Return `dataset` with its case ids and customer names permuted."""
    rng = random.Random(seed)
    ids = rng.sample(list(dataset.cases), len(dataset.cases))
    cases = {
        f"other {case_id}": case | {"customer": case["customer"] and f"firm {9 - int(case['customer'][1:])}"}
        for case_id, case in zip(ids, dataset.cases.values(), strict=True)
    }
    return SyntheticDataset(cases, dataset.names, dataset.categories, dataset.diagrams)


def make_dated_two_cluster_cases(case_count=120):
    """Each customer buys six of its cluster's 30 items, one per month. Items with lower numbers are more popular."""
    rng = random.Random(0)
    cluster_by_case = {f"c{number}": "ab"[number % 2] for number in range(case_count)}
    lines = []
    for case_id, cluster in cluster_by_case.items():
        items_by_preference = sorted(range(30), key=lambda number: rng.expovariate(1 / (1 + number) ** 1.5))
        bought = rng.sample(items_by_preference[:6], 6)
        lines += [(case_id, f"{cluster}{number}", f"2025-{month:02}-15") for month, number in enumerate(bought, 1)]
    items = [(f"{cluster}{number}", cluster) for cluster in "ab" for number in range(30)]
    tables = {
        "cases": pd.DataFrame(cluster_by_case.items(), columns=["case_id", "camp"]),
        "selections": pd.DataFrame(lines, columns=["case_id", "item", "date"]),
        "items": pd.DataFrame(items, columns=["item", "category"]),
    }
    return bz.load(tables, {"attributes": {"camp": {"kind": "category"}}})


def make_wide_cases(case_count, attribute_count, item_count=40, seed=0):
    """Return cases with `attribute_count` attributes, alternately numeric and categorical."""
    rng = random.Random(seed)
    columns = {"case_id": [f"c{number}" for number in range(case_count)]}
    kinds = {}
    for number in range(attribute_count):
        name = f"a{number}"
        kinds[name] = {"kind": "category" if number % 2 else "number"}
        columns[name] = [rng.choice("uvwxyz") if number % 2 else rng.lognormvariate(3, 1) for _ in range(case_count)]
    columns["items"] = [[f"i{item}" for item in rng.sample(range(item_count), 6)] for _ in range(case_count)]
    return bz.load(pd.DataFrame(columns), {"attributes": kinds})
