"""A report as an editable PowerPoint deck. python-pptx is slow to import, so this package is imported when used."""
