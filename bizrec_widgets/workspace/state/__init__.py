"""The workspace's state, its validation and its undo history."""
