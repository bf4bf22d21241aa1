"""The import step of the Data panel."""
