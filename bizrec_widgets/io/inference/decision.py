"""Step 4 of the inference: apply the best interpretation if it is valid and clearly leads, or raise a `Question`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bizrec_widgets.errors import format_quoted_list, pluralize
from bizrec_widgets.io.inference import joins
from bizrec_widgets.io.inference.context import MIN_SCORE_MARGIN, ImportContext, build_column_option
from bizrec_widgets.io.inference.indicators import assign_indicator_roles
from bizrec_widgets.io.inference.keys import assign_case_id
from bizrec_widgets.io.inference.proposal import Interpretation, propose_interpretations
from bizrec_widgets.io.inference.verification import Verdict, verify_interpretation
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.recipe import Recipe
from bizrec_widgets.io.transform.blanks import fill_sections

_MAX_OPTION_COUNT = 8


def interpret_export(context: ImportContext, exported: Mapping[str, SourceTable]) -> None:
    """Set the fact table, the joins and the customer and item roles of `context` from the tables in `exported`."""
    tables = {name: joins.qualify_headers(table) for name, table in exported.items()}
    candidates = joins.find_join_candidates(tables)
    context.possible_joins = [candidate.join for candidate in candidates]
    usable_joins = joins.select_joins(tables, candidates, context.recipe)
    # A fact table's name is arbitrary, such as customer_products, so its `id` is not qualified by that name.
    main_tables = {name: table for name, table in exported.items() if context.recipe.main_table in (None, name)}
    proposals = propose_interpretations(context, tables, main_tables, usable_joins)
    verdicts = sorted(map(verify_interpretation, proposals), key=_get_sort_key)
    best = verdicts[0].interpretation
    min_rival_score = best.score - MIN_SCORE_MARGIN
    rivals = [verdict.interpretation for verdict in verdicts if verdict.interpretation.score > min_rival_score]
    if any(rival.main_table != best.main_table for rival in rivals):
        raise _build_table_question(context.recipe, verdicts, exported)

    name = context.main_table = best.main_table
    context.joins = joins.sort_joins(best.profile.context.joins, tables, context.recipe)
    reached_tables = [name, *(join.target for join in context.joins)]
    context.used_tables += reached_tables
    joins.check_ambiguous_joins(candidates, reached_tables, context.recipe)
    context.set_current_table(joins.join_tables(name, tables | {name: exported[name]}, context.joins))
    fill_sections(context)
    _check_decision(context, verdicts[0], rivals, [verdict.interpretation for verdict in verdicts])
    _assign_roles(context, best)


def _get_sort_key(verdict: Verdict) -> tuple[object, ...]:
    """Sort by descending score. Names break ties, so that the order of tables and columns does not matter."""
    interpretation = verdict.interpretation
    columns = filter(None, [interpretation.case_column, *interpretation.item_columns])
    row_count = len(interpretation.profile.context.lines)
    return -interpretation.score, -row_count, interpretation.main_table, [column.reference for column in columns]


def _check_decision(
    context: ImportContext, verdict: Verdict, rivals: Sequence[Interpretation], ranked: Sequence[Interpretation]
) -> None:
    """Raise a question about the role on which `rivals` disagree with the leader, or whose invariant it violates."""
    best, violation = verdict
    has_rival_cases = any(
        rival.item_role == best.item_role == "item" and rival.case_column is not best.case_column for rival in rivals
    )
    if has_rival_cases or (violation is not None and violation.role == "customer"):
        raise _build_customer_question(context, ranked, violation.message if violation else "")
    if violation is not None or any(rival.item_columns != best.item_columns for rival in rivals):
        raise _build_item_question(context, ranked, violation.message if violation else "")


def _assign_roles(context: ImportContext, interpretation: Interpretation) -> None:
    """Assign the roles of `interpretation` that the recipe has left open to the full columns of `context`."""
    has_indicators = interpretation.item_role == "tick"
    roles = dict.fromkeys(() if has_indicators else interpretation.item_columns, interpretation.item_role or "")
    if interpretation.case_column is not None:
        roles[interpretation.case_column] = interpretation.case_role
    for column, role in roles.items():
        if column.reference in context.roles:
            continue
        if role == "case_id":
            reason = "No column names a customer, so each order is a case."
        elif interpretation.profile.score_header(column, "customer" if role == "customer" else "item") > 0:
            reason = "Its heading says so, and its values agree."
        else:
            reason = "Its values, and the columns that depend on it, fit this role best."
        context.assign_role(context.lines.get_column(column.reference), role, reason)
    if has_indicators:
        assign_case_id(context)
        assign_indicator_roles(context)


def _build_table_question(recipe: Recipe, verdicts: Sequence[Verdict], tables: Mapping[str, SourceTable]) -> Question:
    """Ask which table is the fact table."""
    names = list(dict.fromkeys(verdict.interpretation.main_table for verdict in verdicts))[:_MAX_OPTION_COUNT]
    options = [Option(name, recipe.with_main_table(name)) for name in names]
    descriptions = "; ".join(
        f"{name!r} ({pluralize(len(tables[name]), 'row')} of {', '.join(tables[name].headers[:4])})" for name in names
    )
    text = f"which table holds the cases, or the lines of what they chose: {descriptions}?"
    return Question(text, options, f"Name it 'cases', or choose it with sheet={names[0]!r}.")


def _build_customer_question(context: ImportContext, ranked: Sequence[Interpretation], preface: str) -> Question:
    """Ask which column identifies the customer. Each order, or each row, may be a case instead."""
    recipe = context.recipe
    profile = ranked[0].profile
    customers = [
        proposal.case_column for proposal in ranked if proposal.profile is profile and proposal.case_role == "customer"
    ]
    # A proposal has one key per entity, so half the options are reserved for other keys, such as its e-mail address.
    leaders = list(dict.fromkeys(filter(None, customers)))[: _MAX_OPTION_COUNT // 2]
    keys = sorted(profile.keys, key=lambda column: -profile.score_key(column, "customer"))
    columns = list(dict.fromkeys([*leaders, *keys]))[:_MAX_OPTION_COUNT]
    order = profile.order
    first = context.lines.columns[0]
    alternatives = {}
    if order is not None:
        alternatives["None: each order is a case"] = recipe.with_role(*order.reference, "case_id")
    elif first.is_unique or not context.get_role_column("item"):
        role = "case_id" if first.is_unique else "attribute"
        alternatives["None: each row is a case"] = recipe.with_role(*first.reference, role)
    text = f"{preface}which column says who the customer is?"
    return context.build_role_question(text, "customer", columns, alternatives)


def _build_item_question(context: ImportContext, ranked: Sequence[Interpretation], preface: str) -> Question:
    """Ask which column or columns hold the items. The cases may have none."""
    options: dict[str, Option] = {}
    proposals = [
        proposal
        for proposal in ranked
        if proposal.main_table == context.main_table
        if proposal.item_columns and ranked[0].case_column not in proposal.item_columns
    ]
    customer = ranked[0].case_column
    customer_tables = {
        proposal.main_table
        for proposal in ranked
        if customer is not None and proposal.case_column is not None and proposal.case_key is not None
        if proposal.case_column.reference == customer.reference and not proposal.case_key.is_unique
    }
    indicator_groups = {proposal.item_columns for proposal in proposals if proposal.item_role == "tick"}
    for proposal in proposals:
        first, *others = proposal.item_columns
        option = build_column_option(context.recipe, first, proposal.item_role or "")
        for column in others:
            label = f"One item for each of {format_quoted_list([each.header for each in proposal.item_columns])}"
            option = Option(label, option.recipe.with_role(*column.reference, proposal.item_role))
        if proposal.item_role == "tick" and len(indicator_groups) > 1:
            # Otherwise, the other groups would be inferred as further items.
            option = Option(option.label, replace(option.recipe, more_ticks=False))
        options.setdefault(option.label, option)
        table = first.reference.table
        if proposal.item_role == "item" and table != context.main_table and table in customer_tables:
            # The lookup table may hold the lines itself, and the current fact table only their follow-up events.
            suffix = f", with one line per row of {table!r}"
            option = build_column_option(context.recipe.with_main_table(table), first, "item", suffix)
            options.setdefault(option.label, option)
    no_items = replace(context.recipe, more_ticks=False)
    best = next(iter(proposals), None)
    remedy = "Add a column of items, or pass recipe=bz.Recipe(more_ticks=False) to load cases without items."
    if best is not None:
        remedy = f"Name it, as in columns={{{best.item_role!r}: {best.item_columns[0].header!r}}}."
    has_lists = best is not None and best.item_role == "items"
    text = "which column lists the items that were chosen?" if has_lists else "which column says what was chosen?"
    answers = [*list(options.values())[:_MAX_OPTION_COUNT], Option("None: the cases have no items", no_items)]
    return Question(preface + text, answers, remedy, file=context.lines.source)
