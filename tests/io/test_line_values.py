"""Columns whose header suggests the wrong amount: order totals, and line values under a price header."""

import pytest

import bizrec_widgets as bz
from tests.io.test_inference import LINES, TOTAL_VALUE, build_export, make_lines


def test_price_proportional_to_quantity_raises_question():
    lines = make_lines(60)
    export = build_export(lines, customer="customer", product="product", quantity="quantity", price="value")
    preview = bz.preview(export)
    assert preview.cases is None
    totals = [preview.revised(option.recipe).load().line_values.sum() for option in preview.questions[0].options]
    assert totals == pytest.approx([lines["value"].sum(), (lines["value"] * lines["quantity"]).sum()])


@pytest.mark.parametrize("bulk_factor", [1, 0.8])
def test_unit_price_raises_no_question(bulk_factor):
    lines = make_lines(200)
    lines["quantity"] = [3 if index % 11 == 0 else 1 for index in lines.index]
    lines.loc[lines["quantity"] > 1, "price"] *= bulk_factor
    cases = bz.load(build_export(lines, customer="customer", product="product", quantity="quantity", price="price"))
    assert cases.line_values.sum() == pytest.approx((lines["quantity"] * lines["price"]).sum())


def test_total_of_referenced_row_is_not_line_value():
    lines = LINES.assign(parent="AB-" + LINES["order"].astype(str), quantity=1, price=LINES["value"])
    totals = lines.groupby(["parent", "customer", "date"], as_index=False)["value"].sum()
    tables = {
        "headers": build_export(totals, name="parent", customer="customer", date="date", net_total="value"),
        "lines": build_export(lines, parent="parent", product="product", quantity="quantity", price="price"),
    }
    assert bz.load(tables).line_values.sum() == pytest.approx(TOTAL_VALUE)
