"""A shop with three worktrees: in the main one two agents have worked, in another one waits, and one is quiet."""

from typing import NamedTuple

from diffwalker.web.site import name_in_address
from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace
from tests.web.client import serve

CART = '''"""A customer's cart."""

TAX = 0.2


def subtotal(items):
    """The price of all items, before tax."""
    return sum(item.price * item.count for item in items)


def shipping(items):
    if not items:
        return 0
    return 5


def describe(items):
    names = ", ".join(item.name for item in items)
    return f"Your cart: {names}"


def total(items):
    return round(subtotal(items) * (1 + TAX) + shipping(items), 2)
'''
CHECKOUT = "from shop.cart import total\n\n\ndef charge(card, items):\n    return card.pay(total(items))\n"
DISCOUNTED = CART.replace("def total(items):", "def total(items, discount):").replace(
    "round(subtotal(items) *", "round((subtotal(items) - discount) *"
)
FAILING_COMMAND = "pytest tests/test_cart.py tests/test_checkout.py --maxfail=1 --no-header -q"


class Scene(NamedTuple):
    """`waiting` is the worktree whose agent asks for permission, and `base` the start of its addresses."""

    waiting: Workspace
    base: str
    claude: Agent
    codex: Agent


def worktree(repo, branch, folder=None):
    path = repo.path.parent / (folder or branch)
    repo.git("worktree", "add", "-q", "-b", branch, str(path))
    return Workspace(path, repo.launcher)


def build(repo):
    """Returns the server, and the scene."""
    for name, value in (("user.name", "Operator"), ("user.email", "operator@example.invalid")):
        repo.git("config", name, value)
    repo.write("shop/cart.py", CART)
    repo.write("shop/checkout.py", CHECKOUT)
    repo.commit()
    waiting, _ = worktree(repo, "discounts"), worktree(repo, "docs")
    waiting.processes = repo.processes  # So that they end with the test.
    web = serve(repo, "--all")

    gemini = Agent("gemini", repo, "third")
    gemini.send("UserPromptSubmit", prompt="Get the tests to pass")
    gemini.writes("tests/test_cart.py", "@pytest.mark.skip\ndef test_total():\n    assert total([]) == 0\n")
    gemini.runs(FAILING_COMMAND, exit_code=1, output="1 failed", meanwhile=lambda: repo.edit("NOTES.md", "My own.\n"))

    codex, claude = Agent("codex", waiting, "second"), Agent("claude", waiting, "first")
    codex.send("UserPromptSubmit", prompt="Raise the tax, and greet the customer")
    codex.writes("shop/cart.py", by_codex(CART))
    codex.answers("Raised the tax and added a greeting.")
    claude.send("UserPromptSubmit", prompt="Let a cart have a discount")
    claude.writes("shop/cart.py", by_codex(DISCOUNTED))
    claude.send("PermissionRequest", **claude.shell("git push --force origin discounts"))
    wait_for(lambda: "git push --force" in web.words("/board"))
    return web, Scene(waiting, f"/w/{name_in_address(waiting.path)}", claude, codex)


def by_codex(cart):
    return cart.replace("TAX = 0.2", "TAX = 0.9").replace("Your cart:", "Hello! Your cart:")
