"""Questions and control totals in the import step."""

import json

from bizrec_widgets.io.questions import Question
from bizrec_widgets.widgets.panels.data.importing.step import ImportStep
from bizrec_widgets.widgets.panels.data.importing.tables import render_question
from tests.io.test_filters import make_lines
from tests.widgets.probes import click_button, get_view_text
from tests.widgets.test_data_import import panel, upload_files  # noqa: F401 - `panel` is a fixture.


def make_ambiguous_export():
    """Return a file that raises two questions: the order of day and month, and the meaning of status codes."""
    lines = make_lines("Order status", "C", "X").assign(Amount=[10.25, 20.5, 30.75] * 8, Currency="EUR")
    lines["Date"] = [f"0{1 + index % 9}/0{1 + index * 2 % 7}/2024" for index in range(24)]
    lines.loc[0, "Customer"] = "Guest"
    return {"orders.csv": lines.to_csv(index=False).encode()}


def get_preview(data_panel):
    return data_panel.wait()._get_or_create_page(ImportStep).import_preview.preview


def answer_question(data_panel, column, option_index):
    question = next(question for question in get_preview(data_panel).questions if question.column == column)
    data_panel.click("answer", json.dumps([question.text, question.options[option_index].label]))


def test_all_questions_show_samples_and_their_answers_lead_to_totals(panel):  # noqa: F811
    text = get_view_text(upload_files(panel, make_ambiguous_export()))
    assert "Values of Date: 01/01/2024" in text and "(3 lines)" in text
    answer_question(panel, "Order status", 1)
    answer_question(panel, "Date", 0)
    text = get_view_text(panel.wait())
    assert "24 read, 20 used, 4 left out" in text and "420.25 EUR" in text


def test_an_answer_can_be_taken_back(panel):  # noqa: F811
    upload_files(panel, make_ambiguous_export())
    answer_question(panel, "Order status", 1)
    assert [question.column for question in get_preview(panel).questions] == ["Date"]
    click_button(panel, "Take back")
    assert {question.column for question in get_preview(panel).questions} == {"Date", "Order status"}


def test_question_without_options_shows_its_remedy():
    assert "Export the ids as text" in render_question(Question("are the ids rounded?", (), "Export the ids as text."))
