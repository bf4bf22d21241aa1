"""`CaseBase.append`: merging later order lines."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing


@pytest.fixture(scope="module")
def earlier_cases(wholesale):
    return wholesale.with_selections(wholesale.days <= wholesale.today - 30)


def test_append_of_overlapping_export_is_complete_and_idempotent(wholesale, earlier_cases):
    export = wholesale.selections[wholesale.days > wholesale.today - 45]
    extended = earlier_cases.append(export)
    assert extended.fingerprint == wholesale.fingerprint
    assert extended.today == wholesale.today > earlier_cases.today
    assert extended.append(export.astype({"quantity": float})).fingerprint == wholesale.fingerprint
    assert f"Added {len(wholesale.selections) - len(earlier_cases.selections):,} lines" in extended.notes[0]


def test_append_adds_new_ids_and_resolves_existing_ones(wholesale):
    cases = editing.with_items_merged(wholesale, "P001", ["P002"])
    day = cases.selections["date"].max()
    rows = [("new", "Oat milk"), ("NEW", "P002"), ("new", "p003"), ("S001", "Oat milk"), ("S001", "Oat milk")]
    lines = pd.DataFrame(rows, columns=["case_id", "item"]).assign(date=day, quantity=2)
    extended = cases.append(lines)
    assert (len(extended), len(extended.items)) == (len(cases) + 1, len(cases.items) + 1)
    assert extended.items_of(extended.case_ids.difference(cases.case_ids)[0]) == ["Oat milk", "P001", "P003"]
    assert len(extended.selections) == len(cases.selections) + 5
    assert extended.append(lines).fingerprint == extended.fingerprint
    assert "Oat milk" in extended.items_of("s001")


def test_append_fills_blanks_and_preserves_edits(tmp_path):
    header = "Customer;Sector;Staff;Product;Date;Quantity\n"
    first = ["Acme;Retail;1.200;Saw;13.01.2025;1,5", "Acme;Retail;1.200;Glue;14.01.2025;2"]
    first += ["Bolt;Retail;;Saw;15.01.2025;1", "Bolt;Retail;;Rope;15.01.2025;1", "Cog;Steel;30;Glue;16.01.2025;1"]
    second = [first[1], "Bolt;Retail;2.500;Glue;01.02.2025;1", "Dyn;Mining;1.100;Saw;02.02.2025;1.000"]
    (tmp_path / "january.csv").write_text(header + "\n".join(first))
    (tmp_path / "february.csv").write_text(header + "\n".join(second))
    schema = {"attributes": {"Sector": {"kind": "category"}, "Staff": {"kind": "number"}}}
    columns = {"case_id": "Customer", "item": "Product"}
    cases = editing.with_kind(bz.load(tmp_path / "january.csv", schema, columns=columns), "Sector", "taxonomy")
    cases = editing.with_case_changed(cases, "Acme", {"Sector": "Steel"})
    extended = bz.load(cases.save(tmp_path / "work.bizrec")).append(tmp_path / "february.csv")
    assert extended.cases["Sector"].tolist() == ["Steel", "Retail", "Steel", "Mining"]
    np.testing.assert_array_equal(extended.values["Staff"], [1200, 2500, 30, 1100])
    assert sorted(extended.quantities) == [1, 1, 1, 1, 1.5, 2, 1000]
    assert extended.selections["date"].max() == "2025-02-02"


def test_append_rejects_lines_without_key_columns(wholesale):
    with pytest.raises(bz.InputError):
        wholesale.append(pd.DataFrame({"colour": ["red"]}))
