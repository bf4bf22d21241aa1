"""Role inference and notes of `load_items`, and list columns in Arrow frames."""

import pandas as pd
import pytest

import bizrec_widgets as bz


@pytest.mark.parametrize("header", ["description", "Product Description", "Definition"])
def test_load_items_does_not_infer_description_as_category(header):
    catalogue = pd.DataFrame(
        {"SKU": ["A1", "A2", "A3"], "name": ["Saw S", "Saw L", "Glue"], header: ["Cuts wood", "Cuts wood", "Sticks"]}
    )
    assert list(bz.load_items(catalogue)) == ["item", "name", header]
    assert list(bz.load_items(catalogue.assign(Aisle="Tools"))["category"]) == ["Tools"] * 3


def test_load_items_truncates_excluded_row_list():
    (note,) = bz.load_items(pd.DataFrame({"item": ["A1"] * 2000, "name": "Saw"})).attrs["notes"]
    assert note.startswith("1,999 rows")
    assert note.endswith(": 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 and 1,989 more.")


@pytest.mark.parametrize("list_type", ["list_", "large_list"])
def test_load_reads_items_from_arrow_list_column(list_type):
    pyarrow = pytest.importorskip("pyarrow")
    dtype = pd.ArrowDtype(getattr(pyarrow, list_type)(pyarrow.string()))
    frame = pd.DataFrame(
        {
            "case_id": ["a", "b", "c"],
            "items": pd.Series([["Saw", "Glue"], ["Saw"], None], dtype=dtype),
            "extra": pd.arrays.ArrowExtensionArray(pyarrow.array([{"size": 1}, {"size": 2}, None])),
        }
    )
    cases = bz.load(frame)
    assert [sorted(cases.items_of(case_id)) for case_id in "abc"] == [["Glue", "Saw"], ["Saw"], []]
