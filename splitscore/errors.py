"""The exceptions for errors that a user can fix. Each carries a `Diagnostic`."""

from string.templatelib import Template

from splitscore.diagnostics import Diagnostic


class SplitscoreError(ValueError):
    """The command line prints it as one message, with no traceback."""

    exit_status = 1

    def __init__(self, code: str, template: Template) -> None:
        self.diagnostic = Diagnostic(code, template)
        super().__init__(str(self.diagnostic))

    def __reduce__(self) -> tuple[object, ...]:
        """Restore the message and the diagnostic without `__init__`, whose parameters differ."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class DataError(SplitscoreError):
    """A table or a model file cannot be used."""


class UsageError(SplitscoreError):
    """An option is invalid, such as a column name that the table does not have."""

    exit_status = 2


class ReadingNote(UserWarning):
    """The warning category in which the Python API reports what it inferred about a table."""
