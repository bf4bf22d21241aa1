"""Input size limits. Each is well above real use, and is checked before the work that it guards."""

from bizrec_widgets.errors import InputError

MAX_FILE_MB = 250
# Saved work and models. JSON is several times the size of the export that it was imported from.
MAX_SAVED_FILE_MB = 2000

# Memory and time for decompressing a workbook.
MAX_WORKBOOK_MB = 2000
MAX_WORKBOOK_SECONDS = 60

# Per table.
MAX_ROW_COUNT = 5_000_000
MAX_CELL_COUNT = 25_000_000
MAX_COLUMN_COUNT = 10_000

# Per case base.
MAX_CASE_COUNT = 200_000
MAX_ITEM_COUNT = 100_000
MAX_ATTRIBUTE_COUNT = 200
MAX_TAXONOMY_DEPTH = 50

MAX_MATRIX_ITEM_COUNT = 12_000  # Per partition, for methods that store an item × item matrix.


def check_limit(limit: int, count: float, plural_noun: str, file: str | None = None) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `plural_noun` names what is counted."""
    if count > limit:
        raise InputError(
            f"{count:,.0f} {plural_noun} are more than the limit of {limit:,}. Use a part of them.", file=file
        )
