"""`AttributeKind`, the base class and interface of all attribute kinds."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import find_canonical_spellings, to_cell_text
from bizrec_widgets.attributes.comparator import Comparator, PairwiseComparator
from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.errors import InputError

if TYPE_CHECKING:
    from bizrec_widgets.attributes.attribute import Attribute

type Value = Any  # A float for a numeric kind, and text for the others.
BLANK_SEGMENT = "(blank)"
OTHER_SEGMENT = "(other)"
MAX_SEGMENT_COUNT = 11


class AttributeContext(NamedTuple):
    """The properties of a case base that an attribute kind depends on."""

    taxonomy: Taxonomy | None = None
    decimal: str = "."  # The decimal separator of the column's source file.
    model: str | None = None  # The sentence model that the schema names.
    aliases: Mapping[str, str] | None = None  # The value that each case-folded old name was merged into.


class FormField(NamedTuple):
    """The form control for a value. "menu" accepts one of `options`, "members" several, and "suggestions" any text."""

    control: Literal["text", "number", "date", "menu", "suggestions", "members"]
    options: tuple[str, ...] = ()


class AttributeKind:
    """Defines how a column's values are parsed, compared, and converted to features and graph nodes.

    To add a kind, subclass this and override `similarity`. The other methods default to treating a value as a category.
    Pass the class instead of a kind's name. It then supports the sliders and exact leave-one-out.

    Parameters
    ----------
    attribute : Attribute
        The column's entry in the schema.
    context : AttributeContext
        The taxonomy, decimal separator and sentence model. The case base passes both arguments.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.attributes.kind import AttributeKind
    >>> from bizrec_widgets.cases.editing import with_kind
    >>> class Initial(AttributeKind):
    ...     def similarity(self, query_value, case_value):
    ...         return float(query_value[0] == case_value[0])
    >>> cases = with_kind(bz.sample("wholesale"), "region", Initial)
    >>> len(bz.CaseBased().fit(cases).recommend({"region": "East"}, n=3))
    3
    """

    name: ClassVar[str] = "category"  # The name in a schema.
    label: ClassVar[str] = "Own measure"  # The display label.
    description: ClassVar[str] = "Compared by a measure of your own."
    options: ClassVar[tuple[str, ...]] = ()  # The supported subset of levels, scale and bins.
    is_numeric: ClassVar[bool] = False  # Whether values are floats, with NaN for a blank, or texts, with "".
    is_date: ClassVar[bool] = False
    is_free_text: ClassVar[bool] = False
    needs_taxonomy: ClassVar[bool] = False
    needs_sentence_model: ClassVar[bool] = False
    makes_nodes: ClassVar[bool] = True
    is_in_default_graph: ClassVar[bool] = True  # Whether the random walk may include it by default.
    makes_segments: ClassVar[bool] = True
    crosses_features: ClassVar[bool] = False  # Whether `Linear` repeats the other features within each value.
    # The type of similarity override that it supports.
    editor: ClassVar[Literal["table", "curve"] | None] = "table"
    # The exponents of the similarity that `Auto` uses as features, each with its initial weight.
    similarity_powers: ClassVar[Mapping[float, float]] = {1: 1.0, 4: 1.0, 16: 0.0}

    def __init__(self, attribute: "Attribute", context: AttributeContext) -> None:
        self.attribute = attribute
        self.context = context

    @property
    def column(self) -> str:
        """The column name."""
        return self.attribute.name

    @property
    def title(self) -> str:
        """The display title of the column."""
        return format_column_title(self.column)

    @property
    def tree(self) -> Taxonomy | None:
        """The taxonomy that the values are nodes of, if there is one."""
        return None

    # Parsing

    def parse(self, text: str) -> Value:
        """Convert a non-blank cell or query entry to the value that is compared. Raise `InputError` if it is
        invalid.
        """
        return text.casefold()

    def normalize_cell(self, value: object) -> str:
        """Convert user input or a Python value to the column's cell text. Raise `InputError` if it is invalid."""
        text = to_cell_text(value)
        self.parse_cell(text)
        return text

    def parse_cell(self, text: str) -> Value:
        """Like `parse`, but a blank gives NaN for a numeric kind and "" for the others."""
        if text:
            return self.parse(text)
        return np.nan if self.is_numeric else ""

    def to_array(self, values: list[Value]) -> Array:
        """Convert parsed values to an array of the kind's dtype."""
        if self.is_numeric:
            return np.array(values, dtype=float)
        return np.fromiter(values, dtype=object, count=len(values))

    def read(self, table: Table) -> Array:
        """Parse this column of `table`. An `InputError` names the invalid cell."""
        cells = table.frame[self.column]
        codes, texts = pd.factorize(cells)
        values = []
        for text in texts:
            try:
                values.append(self.parse_cell(text))
            except InputError as error:
                raise table.make_error(str(error), cells.index[cells == text].min(), self.column) from None
        return self.to_array(values)[codes]

    def parse_leniently(self, texts: Array) -> Array:
        """Parse `texts`, treating an invalid text as blank."""
        values = []
        for text in texts:
            try:
                values.append(self.parse_cell(text))
            except InputError:
                values.append(self.parse_cell(""))
        return self.to_array(values)

    def normalize_cells(self, cells: Array, values: Array) -> Array:
        """Return the cell texts that the case base stores. By default they are unchanged."""
        return cells

    def split_cell(self, text: str) -> list[str]:
        """Return the values in a cell. Only a set can have several."""
        return [text] if text else []

    def build_vocabulary(self, cells: pd.Series) -> dict[str, str] | None:
        """Map each case-folded value in `cells` to its most frequent spelling. Return None for an open vocabulary."""
        return find_canonical_spellings(member for cell in cells.unique() for member in self.split_cell(cell))

    def terms(self, value: Value) -> list[str]:
        """Return the terms of a non-blank value: itself, the members of a set, or a node and its ancestors."""
        return [str(value)]

    # Comparing

    def similarity(self, query_value: Value, case_value: Value) -> float:
        """Return the similarity in [0, 1] of two non-blank values. An override takes precedence over `fit`."""
        return float(query_value == case_value)

    def similarities(self, query_values: Array, case_values: Array) -> Array:
        """Return [query values, case values]: the vectorised form of `similarity`. Override this for speed."""
        return (query_values[:, None] == case_values).astype(float)

    def fit(self, values: Array, partition_cases: Array) -> Comparator:
        """Return a comparator for the cases with the indices `partition_cases`. `values` covers all cases.

        Override this for a measure that depends on the training cases, as ranks and idf weights do.
        """
        return PairwiseComparator(self.similarities, values[partition_cases])

    def build_comparator(self, values: Array, partition_cases: Array) -> Comparator:
        """Return a comparator for the custom measure if there is one, and otherwise the result of `fit`."""
        self.attribute.require_measure()
        function = self.attribute.function
        if function is None and type(self).similarity is not AttributeKind.similarity:
            function = self.similarity
        if function is None:
            return self.fit(values, partition_cases)
        return PairwiseComparator(partial(self._compare_pairwise, function), values[partition_cases])

    def _compare_pairwise(
        self, function: Callable[[Value, Value], float], query_values: Array, case_values: Array
    ) -> Array:
        """Return [query values, case values] of `function`. Raise `InputError` for a result outside [0, 1]."""
        table = np.empty((len(query_values), len(case_values)))
        for row, query_value in enumerate(query_values.tolist()):
            for column, case_value in enumerate(case_values.tolist()):
                similarity = function(query_value, case_value)
                if not isinstance(similarity, Real | np.bool_) or not 0 <= float(similarity) <= 1:
                    raise InputError(
                        f"the measure of {self.column!r} gave {similarity!r} for {query_value!r} and {case_value!r}. "
                        "It must return a number from 0 to 1."
                    )
                table[row, column] = similarity
        return table

    # Features, nodes, segments and the form

    def features(self, value: Value) -> dict[str, float]:
        """Return the regression features of a non-blank value, by name. They must not depend on other cases."""
        return dict.fromkeys(self.terms(value), 1.0)

    def fit_term_extractor(self, training_values: Array) -> Callable[[Value], list[str]]:
        """Return a function from a non-blank value to its terms in a case's binary profile."""
        return self.terms

    def nodes(self, value: Value) -> list[str]:
        """Return the graph nodes that a case with `value` is linked to."""
        return [value] if value else []

    def assign_segments(self, cells: pd.Series | Array, values: Array) -> tuple[pd.Series, list[str]]:
        """Group the cases into a few segments. Return each case's label, and the labels in display order."""
        texts = pd.Series(np.asarray(cells), dtype=object)
        labels = texts.str.casefold().map(find_canonical_spellings(texts) | {"": BLANK_SEGMENT}).astype(object)
        most_frequent = list(labels.value_counts().index[:MAX_SEGMENT_COUNT])
        order = list(dict.fromkeys([*most_frequent, OTHER_SEGMENT, BLANK_SEGMENT]))
        return labels.where(labels.isin(most_frequent), OTHER_SEGMENT), order

    def build_form_field(self, cells: pd.Series) -> FormField:
        """Return the form control for a column with these `cells`."""
        spellings = self.build_vocabulary(cells) or {}
        return FormField("suggestions", tuple(sorted(spellings.values())))
