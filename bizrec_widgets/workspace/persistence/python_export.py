"""Export the work as a Python program that reproduces the results on screen."""

from collections.abc import Mapping
from dataclasses import asdict

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.model.registry import to_python_code
from bizrec_widgets.scoring.hooks import get_tunable_weights
from bizrec_widgets.workspace.state.sliders import get_measures
from bizrec_widgets.workspace.state.work import Work


def generate_python_code(cases: CaseBase, work: Work, load_statement: str) -> str:
    """Return a program that sets `calibration`, `comparison`, `advice`, `campaign` and `diversity`.

    Each is omitted if the cases do not support it. `load_statement` is the line that assigns `cases`.
    """
    lines = ["import bizrec_widgets as bz", "", load_statement]
    if len(cases.selections):
        recommenders = _format_dict_literal(work.calibration.to_dict())
        lines.append(f"calibration = bz.Experiment(cases, {to_python_code(work.protocol)}).run({recommenders})")
        if work.comparison:
            protocol = to_python_code(work.comparison_protocol or work.protocol)
            experiment = f"bz.Experiment(cases, {protocol}, {list(work.metrics)})"
            lines.append(f"comparison = {experiment}.run({_format_dict_literal(work.comparison)})")
        arguments = ", ".join(f"{name}={value!r}" for name, value in work.engagement.options().items() if value)
        lines.append(f"model = {to_python_code(work.adviser_recommender)}.fit(cases)")
        lines.append(f"advice = model.recommend({arguments})")
        rules = ", ".join(f"{name}={value!r}" for name, value in asdict(work.campaign).items() if value)
        lines.append(f"campaign = model.recommend_all({rules})")
    weights = get_tunable_weights(work.hybrid.first, cases)
    if any(weights[name] for name in cases.schema.names):
        measures = get_measures(work.hybrid)
        trade_off = (
            f"bz.TradeOff(cases, {weights}, measures={to_python_code(measures)})"
            if measures
            else f"bz.TradeOff(cases, {weights})"
        )
        lines.append(
            "diversity = "
            f"{trade_off}.run({_format_dict_literal(work.shortlisting.build_selectors())}, {work.shortlisting.size})"
        )
    return "\n".join(lines) + "\n"


def _format_dict_literal(values: Mapping[str, object]) -> str:
    """Return the source of a dictionary of recommenders or selectors, with one entry per line."""
    entries = "".join(f"    {name!r}: {to_python_code(value)},\n" for name, value in values.items())
    return "{\n" + entries + "}"
