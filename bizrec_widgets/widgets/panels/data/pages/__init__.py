"""The pages of the Data panel."""
