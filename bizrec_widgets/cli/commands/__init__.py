"""The subcommands of `bizrec`."""
