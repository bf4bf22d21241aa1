"""One class per attribute kind, which defines its parsing, similarity, features, graph nodes and form field.

`kind.AttributeKind` is the interface that the other layers use.
"""
