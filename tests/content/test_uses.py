"""Which places in a file count as uses of a name."""

from diffwalker.content.uses import uses_in

CODE = b"""\
from shop import price
__all__ = ["price"]
item["price"]  # The price.
patch("shop.price")
getattr(shop, "price")
shop.price(
    item)
"""


def test_a_key_or_a_comment_is_no_use_but_a_string_that_names_code_is():
    found = [(use.role, list(use.lines)) for use in uses_in("a.py", CODE, ["price"])]
    assert found == [("import", [0]), ("string", [1]), ("string", [3]), ("string", [4]), ("call", [5, 6])]
