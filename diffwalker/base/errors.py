"""Errors that tell the operator what went wrong and what to do about it."""


class WalkError(Exception):
    """A failure that is shown as its cause and remedy, with no traceback."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(WalkError):
    """The command line asks for something that makes no sense."""

    exit_code = 2


class NewerFormatError(WalkError):
    """A later release wrote this file, so it must be left as it is."""

    def __init__(self, what: str, found: int, known: int) -> None:
        super().__init__(
            f"{what} has format {found}, and this diffwalker reads up to format {known}. It was left untouched.",
            "Upgrade diffwalker to open it.",
        )


class CorruptStoreError(WalkError):
    """The journal cannot be read."""


class StoreResetError(WalkError):
    """The session was reset while we still had its store open."""

    def __init__(self) -> None:
        super().__init__("The session was reset just now.", "Run the command again.")
