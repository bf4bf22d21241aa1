"""The built-in recommenders, with one module or package for each method."""
