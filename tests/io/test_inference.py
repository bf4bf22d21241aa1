"""The inference of joins and roles: exports that mislead by their headers, and invariance properties."""

import random

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.io.inference import proposal
from tests.io.firms import get_items_by_case

PRICES = {"Saw": 12.5, "Glue": 3.2, "Tape": 1.8, "Drill": 89.9, "Rope": 7.4, "Paint": 21.35}
CATEGORY_IDS = {"Saw": 3, "Glue": 2, "Tape": 2, "Drill": 1, "Rope": 3, "Paint": 2}
NAMES = ["Alder", "Birch", "Cedar", "Damson", "Elm", "Fir", "Gum", "Hazel"]


def make_lines(line_count=24):
    """Return order lines of eight customers and six products, two lines to an order."""
    rng = random.Random(0)
    lines = pd.DataFrame({"order": 7000 + np.arange(line_count) // 2, "position": 10 + np.arange(line_count) % 2 * 10})
    lines["customer_id"] = lines["order"] % 8 + 1
    lines["customer"] = [NAMES[index - 1] for index in lines["customer_id"]]
    lines["product_id"] = [index % 6 + 1 if index < 6 else rng.randrange(6) + 1 for index in range(line_count)]
    lines["product"] = [list(PRICES)[index - 1] for index in lines["product_id"]]
    lines["date"] = (pd.Timestamp("2025-01-13") + pd.to_timedelta(lines["order"] - 7000, "D")).astype(str)
    lines["quantity"] = [rng.randint(1, 9) for _ in range(line_count)]
    lines["price"] = lines["product"].map(PRICES)
    lines["value"] = (lines["quantity"] * lines["price"]).round(2)
    return lines


LINES = make_lines()
TOTAL_VALUE = LINES["value"].sum()


def build_export(lines=LINES, **fields_by_header):
    return pd.DataFrame({header: lines[field] for header, field in fields_by_header.items()})


def assert_items(cases, customer="customer", item="product", lines=LINES):
    assert get_items_by_case(cases) == lines.astype(str).groupby(customer)[item].agg(set).to_dict()
    assert len(cases.selections) == len(lines)


def build_star_schema():
    return {
        "sales": build_export(CustomerId="customer_id", ProductId="product_id", Quantity="quantity", Date="date"),
        "customers": pd.DataFrame({"CustomerId": range(1, 9), "Sector": ["Retail", "Energy"] * 4}),
        "products": pd.DataFrame(
            {
                "ProductId": range(1, 7),
                "Name": list(PRICES),
                "PackTypeId": [1, 2, 1, 2, 3, 1],
                "CategoryId": list(CATEGORY_IDS.values()),
                "Price": list(PRICES.values()),
            }
        ),
        "categories": pd.DataFrame({"CategoryId": [1, 2, 3], "CategoryName": ["Power", "Adhesive", "Hand"]}),
    }


@pytest.mark.parametrize("line_count", [12, 24, 300])
def test_item_ids_with_letter_suffixes_are_items_at_any_length(line_count):
    lines = make_lines(line_count)
    lines["code"] = [f"8512{number}" + "A" * (number < 3) for number in lines["product_id"]]
    cases = bz.load(build_export(lines, user_id="customer_id", item_id="code", date="date", quantity="quantity"))
    assert_items(cases, "customer_id", "code", lines)


def test_sampled_inference_applies_to_all_rows(monkeypatch):
    lines = make_lines(300)
    export = build_export(lines, Order="order", Customer="customer", Product="product", Amount="value")
    expected = bz.load(export).fingerprint
    monkeypatch.setattr(proposal, "_SAMPLE_BLOCK_SIZE", 4)
    assert bz.load(export).fingerprint == expected


def test_line_flags_are_not_items():
    export = build_export(customer_name="customer", product_name_en="product", quantity="quantity")
    assert_items(bz.load(export.assign(online=["Yes", "No"] * 12, framework=["Yes", "No", "No"] * 8)))


def test_coded_attributes_are_not_item_counts():
    rng = np.random.default_rng(0)
    codes = {header: rng.integers(1, 9, 40) for header in ("SocioCode", "AgeBand", "Tier")}
    counts = {header: rng.integers(0, 3, 40) for header in ("Fire", "Motor", "Boat", "Travel")}
    cases = bz.load(pd.DataFrame({"Customer": [f"K{index}" for index in range(40)], **codes, **counts}))
    assert (set(cases.item_ids), cases.schema.names) == (set(counts), list(codes))


def test_survey_options_are_items_and_yes_no_questions_are_attributes():
    options = {f"Tools - {name}": [name, "", name, ""] for name in ("Saw", "Glue", "Tape")}
    options |= {f"{question} - Other": ["", "Other", "", ""] for question in ("Tools", "Paints")}
    cases = bz.load(pd.DataFrame({"RespondentID": [1, 2, 3, 4], "Own a shed?": ["Yes", "No"] * 2, **options}))
    assert set(cases.item_ids) == {"Saw", "Glue", "Tape", "Tools - Other", "Paints - Other"}


def test_bridge_table_is_not_joined_on_first_names():
    tables = {
        "author": pd.DataFrame({"author_id": [1, 2, 3], "first_name": NAMES[:3]}),
        "book": pd.DataFrame({"book_id": range(1, 7), "title": list(PRICES)}),
        "book_author": pd.DataFrame({"author_id": [1, 1, 2, 2, 3, 3, 1], "book_id": [1, 2, 2, 3, 4, 5, 6]}),
        "customer": pd.DataFrame({"customer_id": range(1, 9), "first_name": NAMES}),
        "loan": build_export(loan_date="date", customer_id="customer_id", book_id="product_id"),
    }
    assert_items(bz.load(tables), "customer_id", "product_id")


@pytest.mark.parametrize("has_pack_types", [False, True])
def test_category_is_joined_by_its_own_key(has_pack_types):
    tables = build_star_schema()
    if has_pack_types:
        tables["PackType"] = pd.DataFrame({"PackTypeId": [1, 2, 3], "Name": ["Box", "Bag", "Roll"]})
    assert list(bz.load(tables).items["category"]) == ["Hand", "Adhesive", "Adhesive", "Power", "Hand", "Adhesive"]


def test_orders_with_repeated_rows_are_joined():
    tables = {
        "Orders": build_export(OrderID="order", CustomerID="customer", OrderDate="date"),
        "OrderLines": build_export(OrderID="order", ProductID="product", Quantity="quantity"),
    }
    assert_items(bz.load(tables))


def test_sales_are_preferred_to_returns():
    returns = build_export(LINES[:9], ReturnDate="date", CustomerId="customer_id", ProductId="product_id")
    assert_items(bz.load({"Returns": returns, **build_star_schema()}), "customer_id", "product_id")


def test_lines_without_items_raise_question_whose_answer_loads():
    export = build_export(Klient="customer", Kwota="value", Czas="date").assign(id=range(1, 25))
    with pytest.raises(bz.Question, match=r"no column of items.*Add a column of items") as raised:
        bz.load(export)
    assert not len(bz.load(export, recipe=raised.value.options[-1].recipe).item_ids)


def test_ids_in_scientific_notation_raise_question():
    export = build_export(Customer="customer", Quantity="quantity").assign(EAN=["4.00638E+12", "5.01234E+12"] * 12)
    with pytest.raises(bz.Question, match="a spreadsheet has rounded the ids in 'EAN'"):
        bz.load(export)


@pytest.mark.parametrize(
    "fields_by_header",
    [
        {
            "Unit Price": "price",
            "Quantity": "quantity",
            "Total Boxed Items": "quantity",
            "Total Excluding Tax": "value",
        },
        {"SALESORDERID": "order", "SALESORDERITEM": "position", "QUANTITY": "quantity", "NETAMOUNT": "value"},
        {"bottles_sold": "quantity", "sale_dollars": "value"},
        {"Mennyiség": "quantity", "Egységár": "price", "Összeg": "value"},
        {"数量": "quantity", "金額": "value"},
    ],
)
def test_value_agrees_with_quantity_and_price(fields_by_header):
    cases = bz.load(build_export(Customer="customer", Product="product", **fields_by_header))
    assert_items(cases)
    assert cases.line_values.sum() == pytest.approx(TOTAL_VALUE)
    assert cases.quantities.sum() == LINES["quantity"].sum()


def test_net_amount_is_preferred_to_gross_amount():
    export = build_export(Customer="customer", Product="product").assign(GROSSAMOUNT=LINES["value"] * 1.2)
    assert bz.load(export.assign(NETAMOUNT=LINES["value"])).line_values.sum() == pytest.approx(TOTAL_VALUE)


@pytest.mark.parametrize(
    ("header", "discounts"), [("Discount Applied", 0.25), ("Discount %", 25), ("Discount amount", LINES["value"] / 4)]
)
def test_value_is_net_of_discount(header, discounts):
    export = build_export(Customer="customer", Product="product", Quantity="quantity", Price="price")
    export[header] = discounts
    cases = bz.load(export)
    assert cases.line_values.sum() == pytest.approx(0.75 * TOTAL_VALUE)
    assert bz.load(export, recipe=cases).fingerprint == cases.fingerprint


def test_discount_of_unknown_unit_raises_question():
    export = build_export(Customer="customer", Product="product", Quantity="quantity", Price="price").assign(Discount=2)
    with pytest.raises(bz.Question, match="how is this discount applied") as raised:
        bz.load(export)
    totals = [bz.load(export, recipe=option.recipe).line_values.sum() for option in raised.value.options[::2]]
    assert totals == pytest.approx([0.98 * TOTAL_VALUE, TOTAL_VALUE])


def test_mostly_blank_company_loses_to_email():
    lines = LINES.assign(
        email=LINES["customer"].str.lower() + "@example.org",
        company=(LINES["customer"] + " Ltd").where(LINES["customer_id"] < 3, ""),
    )
    export = build_export(lines, Email="email", **{"Lineitem name": "product", "Billing Company": "company"})
    assert_items(bz.load(export), "email", lines=lines)


@pytest.mark.parametrize("template", ["5,1{}E+15", "512345678901234{}"])
def test_card_number_is_not_compared(template):
    export = build_export(KundenID="customer_id", Produkt="product")
    assert bz.load(export.assign(Kreditkarte=LINES["customer_id"].map(template.format))).schema.names == []


def test_dependencies_identify_roles_under_unknown_headers():
    lines = make_lines(120).assign(company=lambda lines: lines["customer"] + " Ltd")
    export = build_export(lines, Vevő="company", Termék="product", Darab="quantity", Ár="price", Összeg="value")
    cases = bz.load(export)
    assert_items(cases, "company", lines=lines)
    assert cases.line_values.sum() == pytest.approx(lines["value"].sum())


@pytest.mark.parametrize("seed", range(4))
def test_result_is_independent_of_column_and_table_order(seed):
    rng = random.Random(seed)
    tables = list(build_star_schema().items())
    rng.shuffle(tables)
    cases = bz.load({name: table[rng.sample(list(table), table.shape[1])] for name, table in tables})
    assert_items(cases, "customer_id", "product_id")
    assert (cases.schema.names, set(cases.items["category"])) == (["Sector"], {"Power", "Adhesive", "Hand"})
    assert cases.line_values.sum() == pytest.approx(TOTAL_VALUE)


@pytest.mark.parametrize("template", ["Zeta {}", "{} Zeta"])
@pytest.mark.parametrize("header", ["Customer", "Product", "Date", "Quantity", "Amount"])
def test_result_is_independent_of_extra_word_in_header(header, template):
    export = build_export(Customer="customer", Product="product", Date="date", Quantity="quantity", Amount="value")
    cases = bz.load(export.rename(columns={header: template.format(header)}))
    pd.testing.assert_frame_equal(cases.selections, bz.load(export).selections)


def test_short_number_among_compact_dates_is_not_a_serial_date():
    dates = LINES["date"].str.replace("-", "").where(LINES.index > 0, "32154")
    cases = bz.load(build_export(Customer="customer", Product="product").assign(Date=dates))
    assert cases.selections["date"].tolist() == ["", *LINES["date"][1:]]


def test_numeric_property_named_after_a_table_is_no_foreign_key():
    tables = {
        "rental": build_export(customer_id="customer_id", film_id="product_id").assign(rental_id=range(1, 25)),
        "film": pd.DataFrame({"film_id": range(1, 7), "rental_duration": [3, 4, 5, 3, 4, 7]}),
        "film_actor": pd.DataFrame({"actor_id": [1, 1, 2, 2, 3, 3, 1], "film_id": [1, 2, 2, 3, 4, 5, 6]}),
    }
    assert_items(bz.load(tables), "customer_id", "product_id")


@pytest.mark.parametrize("template", ["[{}]", "{{{}}}"])
def test_unquoted_list_literals_are_item_lists(template):
    lists = LINES.groupby("customer")["product"].agg(lambda items: template.format(", ".join(items.unique())))
    export = pd.DataFrame({"Customer": [*lists.index, "Ivy"], "Interests": [*lists, template.format("")]})
    actual = get_items_by_case(bz.load(export))
    assert not actual.pop("Ivy", None)
    assert actual == LINES.groupby("customer")["product"].agg(set).to_dict()


def test_isolated_bracketed_cell_does_not_change_item_separator():
    export = pd.DataFrame({"Customer": NAMES[:4], "Products": ["Saw, Glue", "Glue, Tape", "Saw", "[custom]"]})
    assert set(bz.load(export).item_ids) == {"Saw", "Glue", "Tape", "[custom]"}


@pytest.mark.parametrize("headers", [["Launch date"], ["Start date", "End date"]])
def test_date_of_shared_lookup_table_is_not_line_date(headers):
    sales = build_export(CustomerId="customer_id", ProductId="product_id", Quantity="quantity")
    campaigns = pd.DataFrame({"CampaignId": [1, 2, 3]} | dict.fromkeys(headers, LINES["date"][:6:2].tolist()))
    cases = bz.load({"sales": sales.assign(CampaignId=LINES.index % 3 + 1), "campaigns": campaigns})
    assert "date" not in cases.selections


def test_date_of_single_customer_event_is_line_date():
    sales = build_export(VisitId="order", ProductId="product_id", Quantity="quantity")
    visits = build_export(VisitId="order", CustomerId="customer_id", Arrival="date").drop_duplicates()
    assert bz.load({"sales": sales, "visits": visits}).selections["date"].tolist() == LINES["date"].tolist()


def test_arithmetic_identifies_quantity_under_ambiguous_unit_header():
    fields = {"Customer": "customer", "Product": "product", "Unit turnover": "quantity", "Shop turnover": "value"}
    assert bz.load(build_export(**fields)).line_values.sum() == pytest.approx(TOTAL_VALUE)


def test_amount_sample_has_repeated_items_in_large_catalogue():
    export = pd.DataFrame({"CustomerId": np.arange(6000) % 97, "ProductId": np.arange(6000) // 6})
    export["Quantity"] = np.arange(6000) % 4 + 1
    export["Zeta"] = export["Quantity"] * (export["ProductId"] + 0.25)
    assert bz.load(export).line_values.sum() == pytest.approx(export["Zeta"].sum())


def test_customer_question_offers_alias_before_unrelated_columns():
    rng = random.Random(0)
    export = build_export(Customer="customer", Product="product")
    export["Email"] = export["Customer"].str.lower() + "@example.com"
    for header in ("Client", "Zeta", "Theta", "Kappa", "Sigma", "Omega", "Gamma"):
        export[header] = [header + rng.choice("abcdefgh") for _ in LINES.index]
    assert any(option.label.startswith("Email") for option in bz.preview(export).questions[0].options)


def test_order_as_case_has_line_dates_and_ignores_order_total():
    lines = LINES.assign(total=LINES.groupby("order")["value"].transform("sum").round(2))
    export = build_export(
        lines, Order="order", Created="date", Product="product", Quantity="quantity", Price="price", Total="total"
    )
    cases = bz.load(export)
    assert cases.selections["date"].tolist() == LINES["date"].tolist()
    assert cases.line_values.sum() == pytest.approx(TOTAL_VALUE)


def test_item_question_offers_lookup_table_as_fact_table():
    policies = build_export(CustomerId="customer_id", PolicyType="product").assign(PolicyId=range(501, 525))
    claims = pd.DataFrame({"PolicyId": np.repeat(policies["PolicyId"], 3), "Amount": np.arange(72) + 0.5})
    preview = bz.preview({"policies": policies, "claims": claims})
    option = next(option for option in preview.questions[0].options if "per row of 'policies'" in option.label)
    assert_items(preview.revised(option.recipe).cases, "customer_id")
