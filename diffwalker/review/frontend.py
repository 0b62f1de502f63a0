"""What the review controller needs from whatever shows it."""

from typing import Protocol

from diffwalker.review.alerts import Alerting


class Viewport(Protocol):
    """How much of the list and the diff there is room for, as the state stands now."""

    @property
    def list_rows(self) -> int:
        """The entries that the list can show at once."""

    @property
    def diff_lines(self) -> int: ...

    @property
    def diff_columns(self) -> int: ...

    @property
    def summary_overflow(self) -> int:
        """The lines that do not fit of what the pane shows in place of a diff."""

    def height_of(self, row: int) -> int:
        """The lines that a row of the diff takes, with its wrapping and its notes."""


class Frontend(Alerting, Protocol):
    web_address: str | None  # Where this process also serves the review to a browser.

    def viewport(self) -> Viewport: ...

    def invalidate(self) -> None:
        """The state has changed, and should be drawn again."""

    def notify(self, text: str) -> None:
        """Show a message for a while. An empty one takes the last away."""

    def copy(self, text: str) -> None: ...

    async def run_editor(self, command: list[str], folder: str) -> None:
        """Hand the terminal to a program until it ends."""

    def repaint(self) -> None:
        """Draw everything afresh, in case something else wrote to the screen."""

    def show_board(self, then_next: bool) -> None:
        """Leave this review for the board, and with `then_next` select the workspace that needs the operator next."""

    def quit(self) -> None: ...
