"""One package per panel. Panels communicate through the workspace and never import each other."""
