"""Commands: functions that change a `StateStore`, each in one transaction. `Workspace` documents their parameters."""
