"""Array helpers, linear algebra and compiled kernels."""
