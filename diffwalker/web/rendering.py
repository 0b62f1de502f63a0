"""The templates and the static files. Whatever a template prints is escaped, and its hidden characters are shown."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from diffwalker.base.text import byte_size, count, visible
from diffwalker.base.times import age_words, clock_time
from diffwalker.history import wording
from diffwalker.history.changeset import LETTERS
from diffwalker.model.notes import delivery_word
from diffwalker.operations.notes import Opened
from diffwalker.web.address import digest


def environment(censor: Callable[[str], str] = str) -> jinja2.Environment:
    """The templates' environment. `censor` gets every text before it is printed."""

    def finalize(value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup):
            return visible(censor(value).replace("\r\n", "\n"), keep="\n\t")
        return value

    made = jinja2.Environment(
        loader=jinja2.PackageLoader("diffwalker.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "bytes": byte_size,
        "clock": clock_time,
        "counted": count,
        "grouped": "{:,}".format,
        "home": _from_home,
        "age": lambda since: age_words(time.time() - since),
        "day": lambda at: time.strftime("%Y-%m-%d", time.localtime(at)),
        "delivery": delivery_word,
        "digest": digest,
        "json": json.dumps,
        "line_numbers": lambda lines: f"{lines.start + 1}-{lines.stop}",
        "one_line": visible,
        "opened": lambda draft: json.dumps(Opened(draft, draft.body).records()[0]),
    }
    made.tests["a"] = lambda value, name: type(value).__name__ == name
    made.globals |= {"LETTERS": LETTERS, "wording": wording}
    return made


@cache
def _pages() -> jinja2.Environment:
    return environment()


def render(template: str, /, **context: object) -> str:
    """A template as HTML. Blocking."""
    return _pages().get_template(template).render(context)


@cache
def static_files() -> dict[str, bytes]:
    """The content of each static file, by name. Blocking, the first time."""
    return {file.name: file.read_bytes() for file in files("diffwalker.web").joinpath("static").iterdir()}


@cache
def opening_page() -> str:
    """The empty page that fetches all others. Blocking, the first time."""
    content = static_files()
    version = hashlib.sha256(b"".join(content[name] for name in sorted(content))).hexdigest()[:12]
    scripts = [name for name in sorted(content) if name.endswith(".js") and name != "notified.js"]
    return render("opening.html", static=f"/static/{version}", scripts=scripts)


def _from_home(workspace: str) -> str:
    path = Path(workspace)
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else workspace
