"""Randomized layouts: an import either reproduces the firm's data or raises a question, and is never silently wrong."""

import random
import re

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.io.preview import preview
from tests.io.firms import build_export_rows, get_items_by_case, make_firm, write_csv

HEADERS_BY_FIELD = {
    "customer": "Customer|Client name|Account|Company|Kunde|Firmenname|Nom du client|Cliente|Klant|Buyer|Bill to",
    "customer_id": "Customer No|Cust ID|Account number|Kundennr.|N° client|Codice cliente|Klantnummer|Debitor",
    "product": "Product|Item name|Article|Produkt|Bezeichnung|Produit|Producto|Prodotto|Service|Offering|Description",
    "sku": "SKU|Product code|Item No|Part number|Art.-Nr.|Code article|Material|Artikelnummer|Catalogue number",
    "order_code": "Order|Invoice No|Deal ID|Auftragsnummer|Beleg|N° commande|Pedido|Factuur|Transaction|Contract",
    "line_number": "ID|Row|Line ID|Nr|Record|Zeile",
    "date": "Date|Order date|Invoiced|Datum|Belegdatum|Fecha|Data|Purchased on|Closed|When",
    "shipped": "Ship date|Delivered|Lieferdatum|Date de livraison|Due",
    "quantity": "Qty|Quantity|Units|Menge|Quantité|Cantidad|Aantal|Pieces",
    "price": "Price|Unit price|Preis|Prix unitaire|Precio|Prijs",
    "value": "Amount|Line total|Net value|Betrag|Umsatz|Montant|Importe|Revenue",
    "Won/Lost": "Stage|Status|Outcome|Phase|Result",
    "sector": "Industry|Sector|Branche|Secteur|Segment|Group|Line of business",
    "country": "Country|Land|Pays|Market",
    "staff": "Employees|Headcount|Mitarbeiter|Size",
    "phone": "Phone|Telefon|Tel.",
    "category": "Category|Product group|Warengruppe|Famille|Product line",
    "seller": "Sales rep|Owner|Verkäufer|Team|Branch",
    "carrier": "Ship mode|Versandart|Via",
    "discount": "Discount|Rabatt",
}
CUSTOMER_FIELDS = ("customer", "customer_id", "sector", "country", "staff", "phone")
PRODUCT_FIELDS = ("product", "sku", "category")


def restyle_header(header, style):
    words = re.findall(r"[\w°]+", header)
    return [header, header.upper(), "_".join(words).lower(), "".join(map(str.title, words)), "".join(words).upper()][
        style
    ]


def write_random_export(seed, directory, has_meaningful_headers):
    """Write a firm as one table or as three. Return the firm and the header of each exported field."""
    rng = random.Random(seed)
    firm = make_firm(seed, rng.randint(15, 40), rng.randint(10, 30), rng.randint(60, 140))
    customer_key = rng.choice(["customer", "customer_id"])
    item_key = rng.choice(["product", "sku"])
    fields = [field for field in HEADERS_BY_FIELD if field in (customer_key, item_key) or rng.random() < 0.55]
    fields = [field for field in fields if field != "shipped" or "date" in fields]
    rng.shuffle(fields)
    style = rng.randrange(5)
    headers = {
        field: restyle_header(rng.choice(HEADERS_BY_FIELD[field].split("|")), style)
        if has_meaningful_headers
        else f"V{index}"
        for index, field in enumerate(fields)
    }
    if rng.random() < 0.5:
        rng.shuffle(firm.lines)
    tables = {"export": (firm.lines, fields)}
    if rng.random() < 0.35:
        line_fields = [
            field
            for field in fields
            if field in (customer_key, item_key) or field not in CUSTOMER_FIELDS + PRODUCT_FIELDS
        ]
        tables = {
            "first": (firm.customers, [field for field in fields if field in CUSTOMER_FIELDS]),
            "second": (firm.lines, line_fields),
            "third": (firm.products, [field for field in fields if field in PRODUCT_FIELDS]),
        }
    formats = {"dates": rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y"]), "decimal": rng.choice(".,")}
    delimiter = rng.choice(";\t" if formats["decimal"] == "," else ",;\t|")
    directory.mkdir()
    for name, (rows, table_fields) in tables.items():
        layout = ",".join(f"{headers[field]}: {field}" for field in table_fields)
        write_csv(directory / f"{name}.csv", build_export_rows(rows, layout, **formats), delimiter=delimiter)
    return firm, headers


def is_correct_import(cases, firm, headers):
    """Return whether the items are correct, by id or by name, and the attributes are exactly the customer fields."""
    has_statuses = "Won/Lost" in headers
    customers = [field for field in ("customer", "customer_id") if field in headers]
    items = [field for field in ("product", "sku") if field in headers]
    expected_attributes = {headers[field] for field in ("sector", "country", "staff") if field in headers}
    valid_results = [
        firm.compute_expected_items(customer, item, has_statuses) for customer in customers for item in items
    ]
    return get_items_by_case(cases) in valid_results and set(cases.schema.names) == expected_attributes


def count_automatic_imports(tmp_path, has_meaningful_headers, export_count):
    """Count the exports that load without a question. Assert that the others load correctly for some answers."""
    automatic_count = 0
    for seed in range(export_count):
        firm, headers = write_random_export(seed, tmp_path / str(seed), has_meaningful_headers)
        source_preview = preview(tmp_path / str(seed))
        if source_preview.questions:
            assert any(is_correct_import(cases, firm, headers) for cases in iter_answered_imports(source_preview)), (
                seed,
                headers,
                source_preview,
            )
        else:
            assert is_correct_import(source_preview.load(), firm, headers), (seed, headers, source_preview)
            automatic_count += 1
    print(f"{automatic_count} of {export_count} needed no help")
    return automatic_count


def iter_answered_imports(source_preview, depth=4):
    if source_preview.cases is not None:
        yield source_preview.cases
    for option in source_preview.questions[0].options if source_preview.questions and depth else ():
        yield from iter_answered_imports(source_preview.revised(option.recipe), depth - 1)


@pytest.mark.slow
def test_import_with_common_headers_is_automatic_in_90_percent(tmp_path):
    assert count_automatic_imports(tmp_path, True, 100) >= 90


@pytest.mark.slow
def test_import_with_opaque_headers_is_correct_or_raises_question(tmp_path):
    assert count_automatic_imports(tmp_path, False, 50) >= 10


def test_import_of_two_code_columns_asks_for_customer():
    rng = random.Random(0)
    lines = pd.DataFrame(
        {"A": [f"q{rng.randrange(9)}" for _ in range(40)], "B": [f"z{rng.randrange(9)}" for _ in range(40)]}
    )
    (question,) = preview(lines).questions
    assert "who the customer is" in question.text
    assert "columns={'customer': " in str(question)
    assert get_items_by_case(bz.load(lines, columns={"customer": "B"})) == lines.groupby("B")["A"].agg(set).to_dict()
