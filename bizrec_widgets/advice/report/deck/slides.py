"""Add text, tables and bar charts to slides, overflowing to continuation slides."""

import copy
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION, XL_TICK_MARK
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from bizrec_widgets._utils.serialization import sanitize_xml_text
from bizrec_widgets.advice.report.deck.template import Box, Template
from bizrec_widgets.advice.report.deck.text import (
    Paragraph,
    Style,
    estimate_total_height,
    truncate_text,
    write_paragraphs,
)

_SIDE_MARGIN = 7.2  # Inside text boxes and cells, in points.
_TOP_MARGIN = 5.0
_GAP = 12.0
_MAX_CHUNK_LENGTH = 700
_NO_TABLE_STYLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"
_BOTTOM_BORDER_XML = f"""<a:lnB {nsdecls("a")} w="6350"><a:solidFill>
<a:schemeClr val="bg1"><a:lumMod val="85000"/></a:schemeClr></a:solidFill></a:lnB>"""


class Row(NamedTuple):
    """A table row: the paragraphs of each cell. A group header is one shaded cell that spans all columns."""

    cells: Sequence[Sequence[Paragraph]]
    is_group_header: bool = False

    def estimate_height(self, widths: Sequence[float]) -> float:
        """Return the height in points for the column `widths`."""
        widths = [sum(widths)] if self.is_group_header else widths
        heights = [
            estimate_total_height(cell, width - 2 * _SIDE_MARGIN)
            for cell, width in zip(self.cells, widths, strict=True)
        ]
        return max(heights) + 2 * _TOP_MARGIN


class SlideBuilder:
    """Adds slides to a template. Content is appended below the previous content of the current slide."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self.area = template.area
        self._slide: Any = None
        self._title = ""
        self._top = self.area.top

    def add_cover(self, title: str, subtitle: str) -> None:
        """Add the title slide, in the largest font size at which `title` fits."""
        slide = self._add_slide(self._template.cover_layout, title, subtitle)
        box = Box.from_shape(slide.shapes.title)
        title = truncate_text(sanitize_xml_text(title), 160)
        sizes = [
            size
            for size in (40, 32, 26, 20)
            if Paragraph(title, Style(size, True)).estimate_height(box.width) < box.height
        ]
        slide.shapes.title.text = title
        slide.shapes.title.text_frame.paragraphs[0].runs[0].font.size = Pt(max(sizes, default=16))
        self._template.presentation.core_properties.title = title
        self._template.presentation.core_properties.last_modified_by = ""

    def start_slide(self, title: str) -> None:
        self._title = title
        self._slide = self._add_slide(self._template.content_layout, title)
        self._top = self.area.top

    def add_tiles(self, tiles: Sequence[Sequence[Paragraph]]) -> None:
        """Add a row of shaded tiles."""
        width = (self.area.width - 2 * _SIDE_MARGIN - _GAP * (len(tiles) - 1)) / max(len(tiles), 1)
        height = (
            max((estimate_total_height(tile, width - 2 * _SIDE_MARGIN) for tile in tiles), default=0) + 4 * _TOP_MARGIN
        )
        for index, tile in enumerate(tiles):
            left = self.area.left + _SIDE_MARGIN + index * (width + _GAP)
            shape = self._add_text_box(Box(left, self._top, width, height), tile)
            shape.text_frame.vertical_anchor = MSO_ANCHOR.MIDDLE
            _apply_shading(shape.fill)
        self._top += height + _GAP

    def add_text(self, paragraphs: Sequence[Paragraph]) -> None:
        """Add `paragraphs`. A bold paragraph is a heading, and is kept on the same slide as the next paragraph."""
        width = self.area.width - 2 * _SIDE_MARGIN
        chunks = [chunk for paragraph in paragraphs for chunk in paragraph.split_into_chunks(_MAX_CHUNK_LENGTH)]
        while chunks:
            count = self._count_fitting_blocks([chunk.estimate_height(width) for chunk in chunks], 2 * _TOP_MARGIN)
            if 0 < count < len(chunks) and chunks[count - 1].style.bold:
                count -= 1
            if self._top == self.area.top:
                count = max(count, 1)
            if count:
                height = estimate_total_height(chunks[:count], width) + 2 * _TOP_MARGIN
                self._add_text_box(self.area._replace(top=self._top, height=height), chunks[:count])
                self._top += height
            chunks = chunks[count:]
            if chunks:
                self._start_continuation_slide()

    def add_table(self, relative_widths: Sequence[float], header: Row | None, rows: Sequence[Row]) -> None:
        """Add a table. `header` and the current group header repeat on each continuation slide."""
        widths = [self.area.width * relative_width / sum(relative_widths) for relative_width in relative_widths]
        header_rows = [header] if header else []
        group_header: list[Row] = []
        rows = list(rows)
        while rows:
            leading_rows = header_rows if rows[0].is_group_header else [*header_rows, *group_header]
            count = self._count_fitting_blocks(
                [row.estimate_height(widths) for row in rows], sum(row.estimate_height(widths) for row in leading_rows)
            )
            if count and rows[count - 1].is_group_header:
                count -= 1
            count = max(count, 2 if rows[0].is_group_header else 1)
            self._add_table_shape(widths, [*leading_rows, *rows[:count]], has_header=header is not None)
            group_header = [row for row in [*group_header, *rows[:count]] if row.is_group_header][-1:]
            rows = rows[count:]
            if rows:
                self._start_continuation_slide()

    def add_bar_chart(self, title: str, values: Mapping[str, float], height: float = 115) -> None:
        """Add an editable bar chart, with the first bar highlighted."""
        if self._top + height > self.area.bottom:
            self._start_continuation_slide()
        data = CategoryChartData(number_format="0.0")
        data.categories = list(map(sanitize_xml_text, values))
        data.add_series(title, list(values.values()))
        box = Box(self.area.left, self._top + _GAP, self.area.width * 0.7, height - _GAP)
        chart = self._slide.shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *box.to_pptx_lengths(), data).chart
        chart.font.size = Pt(13)
        chart.has_legend = False
        write_paragraphs(chart.chart_title.text_frame, [Paragraph(title, Style(13, bold=True))])
        chart.category_axis.reverse_order = True
        chart.category_axis.major_tick_mark = XL_TICK_MARK.NONE
        chart.value_axis.minimum_scale = 0
        chart.value_axis.visible = False
        chart.value_axis.has_major_gridlines = False
        plot = chart.plots[0]
        plot.gap_width = 50
        plot.vary_by_categories = False
        labels = plot.series[0].data_labels
        labels.show_value = True
        labels.position = XL_LABEL_POSITION.OUTSIDE_END
        for index in range(len(values)):
            fill = plot.series[0].points[index].format.fill
            fill.solid()
            fill.fore_color.theme_color = MSO_THEME_COLOR.ACCENT_1
            fill.fore_color.brightness = 0.6 if index else 0
        self._top += height

    def to_bytes(self) -> bytes:
        """Return the deck as a .pptx file."""
        file = io.BytesIO()
        self._template.presentation.save(file)
        return file.getvalue()

    def _add_slide(self, layout: Any, title: str, subtitle: str = "") -> Any:
        """Add a slide with its title and number. Placeholders that stay empty are removed."""
        slide = self._template.presentation.slides.add_slide(layout)
        slide.shapes.title.text = sanitize_xml_text(title)
        for shape in list(slide.placeholders):
            if shape.placeholder_format.type == PP_PLACEHOLDER.SUBTITLE:
                shape.text = sanitize_xml_text(subtitle)
                shape.text_frame.paragraphs[0].font.size = Pt(20)
            elif shape != slide.shapes.title:
                shape.element.getparent().remove(shape.element)
        for shape in layout.placeholders:
            if shape.placeholder_format.type == PP_PLACEHOLDER.SLIDE_NUMBER and not subtitle:
                slide.shapes.element.append(copy.deepcopy(shape.element))
        return slide

    def _start_continuation_slide(self) -> None:
        self._slide = self._add_slide(self._template.content_layout, f"{self._title} (continued)")
        self._top = self.area.top

    def _count_fitting_blocks(self, heights: Sequence[float], reserved_height: float) -> int:
        """Return how many leading `heights` fit in the slide's remaining height minus `reserved_height`, in points."""
        remaining_height = self.area.bottom - self._top - reserved_height
        for count, height in enumerate(heights):
            remaining_height -= height
            if remaining_height < 0:
                return count
        return len(heights)

    def _add_text_box(self, box: Box, paragraphs: Sequence[Paragraph]) -> Any:
        shape = self._slide.shapes.add_textbox(*box.to_pptx_lengths())
        shape.text_frame.word_wrap = True
        shape.text_frame.auto_size = MSO_AUTO_SIZE.NONE
        write_paragraphs(shape.text_frame, paragraphs)
        return shape

    def _add_table_shape(self, widths: Sequence[float], rows: Sequence[Row], has_header: bool) -> None:
        """Add `rows` to the current slide as one table, with a bottom border on each row."""
        heights = [row.estimate_height(widths) for row in rows]
        box = self.area._replace(top=self._top, height=sum(heights))
        frame = self._slide.shapes.add_table(len(rows), len(widths), *box.to_pptx_lengths())
        frame.element.xpath(".//a:tableStyleId")[0].text = _NO_TABLE_STYLE
        table = frame.table
        table.first_row = has_header
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Pt(width)
        for row, target, height in zip(rows, table.rows, heights, strict=True):
            target.height = Pt(height)
            cells: list[Any] = list(target.cells)
            if row.is_group_header:
                cells[0].merge(cells[-1])
                _apply_shading(cells[0].fill)
            # Merged cells get the header's font size too, or they would increase the row height.
            merged_cells = [[row.cells[0][0]._replace(text="")]] * (len(cells) - len(row.cells))
            for cell, paragraphs in zip(cells, [*row.cells, *merged_cells], strict=True):
                cell.margin_top = cell.margin_bottom = Pt(_TOP_MARGIN)
                write_paragraphs(cell.text_frame, paragraphs)
                cell._tc.get_or_add_tcPr().insert(0, parse_xml(_BOTTOM_BORDER_XML))
        self._top += sum(heights) + _GAP


def _apply_shading(fill: Any) -> None:
    """Fill with a shade of the slide's background, which suits light and dark templates alike."""
    fill.solid()
    fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_1
    fill.fore_color.brightness = -0.05
