"""The person at the keyboard, as a room knows them."""

import getpass
import re


def operator_id() -> str:
    """The same id that Talking Stick gives this user."""
    try:
        user = getpass.getuser()
    except (OSError, KeyError):
        user = ""
    return "human:" + (re.sub("[^a-z0-9]+", "-", user.lower()).strip("-") or "anon")
