"""Selection of cases or items that are similar to the query and dissimilar to each other."""
