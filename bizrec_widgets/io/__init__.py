"""Import and serialization of case bases.

`loading.load` runs `preview.preview` and returns its case base. The stages of an import are:

1. `readers` converts files, databases and data frames to grids of cells.
2. `layout` detects headers and footers, and builds tables of dictionary-encoded columns.
3. `inference` joins the tables into one table of lines, and assigns a role to each column.
4. `transform` filters the lines, splits them into cases, selections and items, and converts currencies.
5. `inference.schema` infers a schema, and `inference.leakage` detects the attributes that leak the items.

`pipeline` runs stages 3 to 5. They share an `ImportContext`, which holds the `Recipe` and collects questions.
"""
