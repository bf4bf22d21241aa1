"""The import step of the Data panel, from Python."""

import json
import tempfile

import pytest

import bizrec_widgets as bz
from bizrec_widgets.widgets.panels.data.pages.files import open_uploaded
from tests.widgets.probes import click_button, find_field, get_view_text

TOOLS = ("Saw", "Drill", "Rope", "Ladder", "Hammer", "Chisel")


def make_erp_export(customer_count=12):
    """Return four CSV files as an ERP system exports them, by file name."""
    orders = [
        (5000 + 3 * firm + order_index, firm, order_index) for firm in range(customer_count) for order_index in range(3)
    ]
    tables = {
        "customers.csv": [
            "customerID,companyName,country",
            *(f"K{firm:03},Firm {firm} Ltd,{('France', 'Spain', 'Italy')[firm % 3]}" for firm in range(customer_count)),
        ],
        "orders.csv": [
            "orderID,customerID,orderDate",
            *(f"{order},K{firm:03},2024-0{order_index + 1}-{13 + firm % 15}" for order, firm, order_index in orders),
        ],
        "order_details.csv": [
            "orderID,productID,quantity",
            *(
                f"{order},{101 + (firm * firm + order_index * (firm % 2) + line) % 6},{1 + (order + line) % 4}"
                for order, firm, order_index in orders
                for line in range(2)
            ),
        ],
        "products.csv": ["productID,productName", *(f"{101 + index},{name}" for index, name in enumerate(TOOLS))],
    }
    return {name: "\n".join(lines).encode() for name, lines in tables.items()}


def make_deals_export(encoding="utf-8", town="Łódź"):
    lines = ["Customer,Product,Channel,Size"]
    for firm in range(12):
        for line in range(3):
            channel = "Web" if line == 2 else "Shop"
            lines.append(f"{town} {firm},{TOOLS[(firm + line) % 6]},{channel},{('small', 'large')[firm // 6]}")
    return {"deals.csv": "\n".join(lines).encode(encoding)}


@pytest.fixture
def panel(wholesale):
    panel = bz.Data(wholesale)
    yield panel
    assert panel.wait().workspace.error == ""
    panel.close()


def upload_files(panel, files):
    panel.run_handler(lambda: open_uploaded(panel, files))
    return panel.wait()


def test_an_upload_changes_nothing_until_it_is_confirmed(panel, wholesale):
    before = panel.workspace.store.state
    upload_files(
        panel, {"addresses.csv": b"Name,Street,Town\nAnn,High St 1,Bath\nBob,Mill Rd 2,York\nCy,Park Ln 3,Hull\n"}
    )
    assert "High St 1" in get_view_text(panel) and "No items were found" in get_view_text(panel)
    click_button(panel, "Cancel")
    assert panel.workspace.store.state is before and panel.workspace.pending_import is None


def test_multiple_uploads_are_joined_and_opened_in_one_undo_step(panel, wholesale):
    assert "orders: customerID → customers: customerID" in get_view_text(upload_files(panel, make_erp_export()))
    click_button(panel, "Use these cases")
    cases = panel.workspace.cases
    assert (len(cases), set(cases.item_names), cases.days is None) == (12, set(TOOLS), False)
    panel.workspace.undo()
    assert panel.workspace.cases is wholesale


def test_upload_leaves_no_file_in_temp_directory(panel, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    upload_files(panel, make_erp_export())
    assert not list(tmp_path.iterdir()) and str(tmp_path) not in get_view_text(panel)
    click_button(panel, "Use these cases")
    assert not list(tmp_path.iterdir())
    upload_files(panel, {"empty.csv": b""})
    assert "empty" in get_view_text(panel) and str(tmp_path) not in get_view_text(panel)


def test_newer_export_reuses_recipe_and_preserves_settings(panel, tmp_path):
    workspace = panel.workspace
    upload_files(panel, make_erp_export()).click("show-table", "customers")
    panel.click("choose-column", "country")
    find_field(panel, "It is").value = "partition"
    click_button(panel.wait(), "Use these cases")
    workspace.adjust(beta=0.8)
    workspace.open(workspace.save(tmp_path / "March.bizrec"))
    assert "the tuning is kept" in get_view_text(upload_files(panel, make_erp_export(customer_count=15)))
    click_button(panel, "Use these cases")
    assert (len(workspace.cases), workspace.cases.schema.partition, workspace.hybrid.beta) == (15, "country", 0.8)


def test_lines_are_filtered_by_any_column(panel):
    upload_files(panel, make_deals_export()).click("choose-column", "Channel")
    panel.click("toggle-value", "Web")
    assert "Left out: lines whose Channel is &#39;Web&#39;" in get_view_text(panel.wait())
    click_button(panel, "Use these cases")
    assert set(panel.workspace.cases.sizes) == {2}


def test_the_encoding_can_be_chosen_after_other_choices(panel):
    upload_files(panel, make_deals_export("cp1250", "Győr")).click("choose-column", "Size")
    find_field(panel, "It is").value = "unused"
    find_field(panel.wait(), "Encoding").value = "cp1251"
    assert "Győr" not in get_view_text(panel.wait())
    find_field(panel, "Encoding").value = "cp1250"
    click_button(panel.wait(), "Use these cases")
    cases = panel.workspace.cases
    assert "Győr 0" in cases.labels and cases.schema.names == []


def test_unjoin_removes_join(panel):
    upload_files(panel, make_erp_export()).click("unjoin", "order_details: productID → products: productID")
    click_button(panel.wait(), "Use these cases")
    assert "Saw" not in panel.workspace.cases.item_names


def test_ambiguous_file_opens_import_step_with_question(tmp_path):
    lines = [f"Firm {n % 6},{TOOLS[n % 5]},0{1 + n % 9}/0{1 + n * 2 % 7}/2024" for n in range(24)]
    (tmp_path / "orders.csv").write_text("\n".join(["Customer,Product,Date", *lines]))
    workbench = bz.Workbench(tmp_path / "orders.csv").wait()
    panel = workbench.tab("Data").wait()
    question = bz.preview(tmp_path / "orders.csv").questions[0]
    panel.click("answer", json.dumps([question.text, question.options[0].label]))
    click_button(panel.wait(), "Use these cases")
    assert (len(workbench.workspace.cases), workbench.current_tab) == (6, "Calibrate")
    workbench.close()


def test_typed_path_opens_import_step(panel, tmp_path, wholesale):
    for name, content in make_erp_export().items():
        (tmp_path / name).write_bytes(content)
    panel.page("Open and save")
    find_field(panel, "Path").value = f'"{tmp_path}"'
    click_button(panel, "Open")
    assert panel.wait().workspace.cases is wholesale
    click_button(panel, "Use these cases")
    assert panel.workspace.cases.fingerprint == bz.load(tmp_path).fingerprint


def test_export_with_same_headers_and_unknown_items_resets_settings(panel):
    click_button(upload_files(panel, make_deals_export()), "Use these cases")
    panel.workspace.adjust(beta=0.8)
    content = make_deals_export()["deals.csv"].decode()
    for tool in TOOLS:
        content = content.replace(tool, f"{tool} cake")
    click_button(upload_files(panel, {"bakery.csv": content.encode()}), "Use these cases")
    assert ("Saw cake" in panel.workspace.cases.item_names, panel.workspace.hybrid.beta) == (True, 0.3)


def test_append_pending_adds_partial_export_to_cases(panel):
    click_button(upload_files(panel, make_deals_export()), "Use these cases")
    header = b"Customer,Product,Channel,Size\n"
    upload_files(panel, {"deals.csv": header + b"Gdynia,Saw,Web,small\nGdynia,Rope,Shop,small\n"}).click(
        "append-pending"
    )
    assert (len(panel.workspace.cases), panel.workspace.pending_import) == (13, None)


@pytest.mark.parametrize("role", ["unused", "partition"])
def test_reimport_changes_column_role_and_preserves_settings(tmp_path, role):
    for name, content in make_erp_export().items():
        (tmp_path / name).write_bytes(content)
    panel = bz.Data(tmp_path)
    workspace = panel.workspace
    workspace.adjust(beta=0.8)
    assert workspace.cases.schema.names == ["country"]
    panel.click("read-again")
    panel.wait().click("show-table", "customers")
    panel.click("choose-column", "country")
    find_field(panel, "It is").value = role
    click_button(panel.wait(), "Use these cases")
    assert (workspace.cases.schema.names, workspace.hybrid.beta, workspace.cases.name) == ([], 0.8, tmp_path.name)
    assert (workspace.cases.schema.partition == "country") == (role == "partition")
    panel.close()
