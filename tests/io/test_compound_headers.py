"""Compound headers that name a subcategory, or an item in the customer's terms."""

import bizrec_widgets as bz
from tests.io.test_inference import LINES, assert_items, build_export, make_lines


def test_subcategory_code_repeated_across_categories_raises_question():
    lines = make_lines(60)
    lines = lines.assign(category=lines["product_id"] % 2 + 1, subcategory=lines["product_id"] % 3 + 1)
    export = build_export(lines, customer="customer", item_subcat_id="subcategory", item_cat_id="category", date="date")
    preview = bz.preview(export)
    assert preview.cases is None
    assert {"item_subcat_id", "item_cat_id"} <= {option.label.split()[0] for option in preview.questions[0].options}


def test_customer_part_number_is_item():
    lines = LINES.assign(invoice=LINES.index // 2 + 500)
    export = build_export(lines, client="customer", ref="invoice", customer_material="product", quantity="quantity")
    assert_items(bz.load(export))
