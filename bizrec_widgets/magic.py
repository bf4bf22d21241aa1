"""The IPython magic `%bizrec`."""

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.workbench import Workbench


def register_magic(shell: InteractiveShell) -> None:

    def bizrec(line: str) -> Workbench:
        """Open the workbench: `%bizrec`, `%bizrec PATH`, `%bizrec SAMPLE` or `%bizrec VARIABLE`.

        The variable may hold a case base, a workspace, a path, a data frame or a mapping of data frames.
        A name in quotes is always a path or a sample.
        """
        argument = line.strip()
        source = shell.user_ns.get(argument, argument.strip("'\"") or None)
        try:
            return Workbench(source)
        except InputError as error:
            raise UsageError(str(error)) from None  # IPython shows this one without a traceback.

    shell.register_magic_function(bizrec, "line")
