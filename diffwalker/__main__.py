"""`python -m diffwalker`: how we start ourselves without relying on `PATH`."""

from diffwalker.cli.entry import diffwalker

diffwalker()
