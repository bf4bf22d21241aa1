"""Save, open and export a workspace's state."""
