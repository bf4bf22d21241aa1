"""The state that all panels share, with its undo history, background jobs and persistence."""
