"""An oracle that parses reasons and recomputes their numbers from the tables. The benchmark uses it too."""

import random
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

import bizrec_widgets as bz
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.explanation.reasons.search import generate_reasons
from bizrec_widgets.scoring.hooks import find_top_neighbours

COUNTS = r"(?:All (?P<all>[\d,]+)|(?P<part>[\d,]+) of the (?P<whole>[\d,]+))"
NOUN = r"(?:.+ )??(?:cases|customers)"
VERB = r"(?:has|have|bought)"
BASE_RATE = r"; (?P<rate>under 0\.1|over 99|[\d.]+)% of all (?:do|did)\."
COHORT = re.compile(
    rf"{COUNTS} {NOUN}(?: with (?P<value>.+?))?(?: that {VERB} “(?P<item>.+)” also)? {VERB} this{BASE_RATE}"
)
NEIGHBOURS = re.compile(rf"(?:{COUNTS}|The(?P<two> 2)?) most similar .+ {VERB} this{BASE_RATE}")
POPULARITY = re.compile(rf"{COUNTS} {NOUN} {VERB} this\.")


def sample_engagements(cases, count, seed=0):
    """Return training cases and `count` engagements: known customers if there are dates, else held-out cases."""
    rng = random.Random(seed)
    sampled_ids = rng.sample(list(cases.case_ids[cases.sizes > 0]), count)
    if cases.days is not None:
        return cases, [bz.Engagement(customer=case_id) for case_id in sampled_ids]
    engagements = []
    for case_id in sampled_ids:
        cells = cases.cases.iloc[cases.positions([case_id])[0]].drop("case_id").to_dict()
        items = cases.items_of(case_id)
        engagements.append(bz.Engagement(cells, rng.sample(items, rng.randint(0, min(len(items) - 1, 6)))))
    return cases.without(sampled_ids), engagements


def audit_reasons(model, engagements, n, verify=True):
    """Return one row per reason: whether its numbers are correct, and whether ablating its evidence lowers the
    score.
    """
    rows = []
    for engagement in engagements:
        queries, _ = model.ask(**engagement.options())
        top_items = model.answer(queries, [], n)
        columns = pd.Index(model.cases.item_ids[queries.partition.items]).get_indexer(top_items["item"])
        sentences = generate_reasons(model.recommender, queries, np.zeros(len(top_items), int), columns, verify)
        for item, score, sentence in zip(top_items["item"], top_items["score"], sentences, strict=True):
            rows.append((sentence, *_audit_reason(model, engagement, queries, item, score, sentence)))
    return pd.DataFrame(rows, columns=["reason", "evidence", "is_true", "lowers"])


@cache
def _collect_holders_by_item(cases):
    held = cases.selections[["case_id", "item"]].drop_duplicates()
    return held.groupby("item")["case_id"].agg(set).to_dict()


def _audit_reason(model, engagement, queries, item, score, sentence):
    cases = model.cases
    company = {column: texts[0] for column, texts in queries.texts.items()}
    table = cases.cases
    if company.get(cases.schema.partition):
        table = table[table[cases.schema.partition].str.casefold() == company[cases.schema.partition].casefold()]
    all_case_ids = set(table["case_id"])
    holders = _collect_holders_by_item(cases).get(item, set()) & all_case_ids
    has_lower_score_without = partial(_has_lower_score_without_holders, model, engagement, item, score)
    if match := POPULARITY.fullmatch(sentence):
        is_correct = _parse_counts(match) == (len(holders), len(all_case_ids))
        return "all cases", is_correct, has_lower_score_without(holders)
    if match := NEIGHBOURS.fullmatch(sentence):
        part, whole = _parse_counts(match) or (2 if match["two"] else 1,) * 2
        nearest = find_top_neighbours(model.recommender, queries, 100).columns[:whole]
        cohort = set(cases.case_ids[queries.partition.cases[nearest]])
        is_correct = _is_correct_reason((part, whole), match["rate"], cohort, holders, all_case_ids)
        return "similar cases", is_correct, has_lower_score_without(holders & cohort)
    match = COHORT.fullmatch(sentence)
    assert match, sentence
    shown = set(cases.item_ids[queries.shown.indices])
    column, cohort = (
        _select_cases_by_description(cases, table, match["value"]) if match["value"] else (None, all_case_ids)
    )
    # Several items may share the name.
    homonyms = shown.intersection(cases.item_ids[cases.item_names == match["item"]]) if match["item"] else [None]
    for cited_item in homonyms:
        members = cohort & _collect_holders_by_item(cases)[cited_item] if cited_item else cohort
        if _is_correct_reason(_parse_counts(match), match["rate"], members, holders, all_case_ids):
            kind = " and ".join(word for word, part in (("attribute", column), ("item", cited_item)) if part)
            return (
                kind,
                True,
                _compute_ablated_score(model, queries, item, column, cited_item) < score - 1e-6 * abs(score),
            )
    return "cohort", False, False


def _parse_counts(match):
    numbers = [match["all"]] * 2 if match["all"] else [match["part"], match["whole"]]
    return tuple(int(number.replace(",", "")) for number in numbers) if numbers[0] else None


def _is_correct_reason(counts, printed_rate, cohort, holders, all_case_ids):
    """Check the counts, the rounding of the base rate, and that the cohort's rate exceeds the base rate."""
    rate = 100 * len(holders) / len(all_case_ids)
    if printed_rate[0].isalpha():
        is_rounded = rate < 0.1 if printed_rate.startswith("under") else rate > 99
    else:
        is_rounded = abs(float(printed_rate) - rate) <= (0.0501 if "." in printed_rate else 0.501)
    return counts == (len(cohort & holders), len(cohort)) and is_rounded and 100 * counts[0] / counts[1] > rate


def _select_cases_by_description(cases, table, description):
    """Return the column that a description such as "industry in “Goods”" refers to, and the matching case ids."""
    titles = {format_column_title(name).casefold(): name for name in cases.schema.names}
    title = max((title for title in titles if description.casefold().startswith(f"{title} ")), key=len)
    cells = table[titles[title]]
    rest = description[len(title) + 1 :]
    if rest.startswith("in “"):
        parents = dict(zip(*(cases.taxonomy.table[part].str.casefold() for part in ("node", "parent")), strict=True))

        def is_in_branch(node):
            return bool(node) and (node == rest[4:-1].casefold() or is_in_branch(parents[node]))

        is_match = cells.str.casefold().map(is_in_branch)
    elif rest.startswith("“"):
        is_match = cells.str.casefold().map(
            lambda cell: rest[1:-1].casefold() in [cell, *map(str.strip, cell.split(";"))]
        )
    else:
        bounds = [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,.]*", rest)]
        low, high = {"under": [-np.inf, *bounds], "of": [*bounds, np.inf], "from": bounds}[rest.split()[0]]
        is_match = pd.to_numeric(cells, errors="coerce").between(low, high, inclusive="left")
    return titles[title], set(table["case_id"][is_match])


def _compute_ablated_score(model, queries, item, column, cited_item):
    """Rescore `item` with `column` blanked and `cited_item` removed from the query."""
    cases = model.cases
    company = {name: texts[0] for name, texts in queries.texts.items() if name != "case_id"} | (
        {column: ""} if column else {}
    )
    items = [held for held in cases.item_ids[queries.shown.indices] if held != cited_item]
    ablated_queries, _ = model.ask(company, items)
    if queries.own_case[0] >= 0:  # `ask` cannot omit a known customer's items.
        customer_queries, _ = model.ask(company, [], customer=cases.case_ids[queries.own_case[0]])
        ablated_queries = replace(customer_queries, shown=ablated_queries.shown, verbosity=ablated_queries.verbosity)
    return _get_item_score(model.answer(replace(ablated_queries, rejected=queries.rejected), [], None), item)


def _has_lower_score_without_holders(model, engagement, item, score, holders):
    """Refit with `item` removed from the cases `holders`, and return whether its score decreases."""
    cases = model.cases
    is_removed = cases.selections["case_id"].isin(holders) & (cases.selections["item"] == item)
    reduced_cases = cases.with_selections(~is_removed.to_numpy())
    if not (reduced_cases.selections["item"] == item).any() and cases.sentence_model is None:
        return True  # Only a sentence model can rank an item that no case holds.
    refitted = bz.Model(model.recommender, reduced_cases)
    if isinstance(model.recommender, bz.Auto):  # Recount the evidence, but keep the trained weights.
        model.recommender.restore_state(
            model.recommender.get_fitted_state(cases, model.cache), reduced_cases, refitted.cache
        )
    return _get_item_score(refitted.answer(*refitted.ask(**engagement.options()), None), item) < score - 1e-6 * abs(
        score
    )


def _get_item_score(ranking, item):
    return ranking["score"][ranking["item"] == item].max() if item in set(ranking["item"]) else -np.inf
