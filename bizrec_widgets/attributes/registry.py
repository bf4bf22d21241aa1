"""The built-in attribute kinds, by their name in a schema."""

from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.kinds.categories import Category, Set, TaxonomyNode
from bizrec_widgets.attributes.kinds.meaning import Meaning
from bizrec_widgets.attributes.kinds.quantities import Date, Number, Ordinal
from bizrec_widgets.attributes.kinds.text import Text

KINDS: dict[str, type[AttributeKind]] = {
    kind.name: kind for kind in (Category, TaxonomyNode, Set, Text, Meaning, Number, Ordinal, Date)
}
