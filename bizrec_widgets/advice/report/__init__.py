"""A report for the client: a slide deck, an offline web page or a workbook."""
