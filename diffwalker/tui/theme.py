"""What each role and ground looks like, from true colour down to none."""

from collections.abc import Mapping
from typing import Literal

Shade = Literal["dark", "light", "unknown"]

# role: 16 colours, on dark, on light, and a mid-tone that can be read on either
_ROLES = {
    "text": ("default", "#d8dee9", "#24292f", "default"),
    "dim": ("default,faint", "#8b949e", "#656d76", "#808790"),
    "rule": ("default,faint", "#444c56", "#c4cbd3", "#6e7681"),
    "accent": ("dark cyan", "#6cb6ff", "#0b5cc4", "#3d8be0"),
    "added": ("dark green", "#6fd585", "#17742f", "#2c9a48"),
    "removed": ("dark red", "#ff8f87", "#c01c28", "#e5534b"),
    "warning": ("brown", "#e3b341", "#8a5c00", "#b5830a"),
    "note": ("dark magenta", "#dcbdfb", "#7a3fd1", "#a371e8"),
    "keyword": ("dark magenta", "#d2a8ff", "#7a3fd1", "#a371e8"),
    "string": ("brown", "#e6c384", "#8a5100", "#b0802a"),
    "number": ("dark cyan", "#f6a96d", "#a84300", "#cf6a2c"),
    "comment": ("default,faint", "#939da8", "#656d76", "#808790"),
    "name": ("dark cyan", "#82bfff", "#0b5cc4", "#3d8be0"),
    "type": ("dark cyan", "#6fd3cd", "#0a6e78", "#1f9a9a"),
}
# ground: true colour on dark and on light, then the same in 256 colours, where rounding would lose the hue
_GROUNDS = {
    "added": ("#16301f", "#e2f8e6", "h22", "h194"),
    "removed": ("#3a1c20", "#ffe9e7", "h52", "h224"),
    "added word": ("#24602f", "#a8ebb5", "h28", "h157"),
    "removed word": ("#7d2c31", "#ffbdb8", "h88", "h217"),
    "selected": ("#263a56", "#d6e7fc", "h24", "h153"),
    "chosen": ("#2a3038", "#e9ecf0", "h237", "h254"),
    "bar": ("#22272e", "#eceff3", "h235", "h255"),
    "marked": ("#43356b", "#e4d8fb", "h54", "h183"),
    "match": ("#6e5410", "#ffe37a", "h94", "h222"),
}
# Grounds that bring their own text colour: 16 colours for both, then the ground's better shade
_PILLS = {
    "follow": ("black", "dark green", "#1f7a38"),
    "review": ("black", "dark cyan", "#1f63c4"),
    "hold": ("black", "brown", "#946500"),
    "compose": ("white", "dark magenta", "#7a3fd1"),
    "alarm": ("white", "dark red", "#b3212b"),
}
_PLAIN_GROUNDS = {"selected": "standout", "match": "standout", "marked": "underline", "chosen": "bold"}
_PLAIN_GROUNDS |= {"added word": "standout", "removed word": "standout"}


def shade_of(reported_background: str | None, environment: Mapping[str, str]) -> Shade:
    """From the terminal's answer, such as `rgb:ffff/ffff/dddd`, if one has come. We never wait for it."""
    try:
        if reported_background:
            red, green, blue = (
                int(part[:2].ljust(2, "0"), 16) for part in reported_background.partition(":")[2].split("/")[:3]
            )
            return "light" if 0.3 * red + 0.6 * green + 0.1 * blue > 128 else "dark"
        return "light" if int(environment.get("COLORFGBG", "").rpartition(";")[2]) in (7, 15) else "dark"
    except ValueError:
        return "unknown"


def colours_of(style: str, shade: Shade, depth: int) -> tuple[str, str]:
    """Urwid's foreground and background. A role may end in `!`, for bold."""
    role, _, ground = style.partition("/")
    effects = ["bold"] if role.endswith("!") else []
    basic, on_dark, on_light, on_either = _ROLES[role.removesuffix("!")]
    if depth >= 256:
        if ground in _PILLS:
            return ",".join(["#ffffff", *effects]), _PILLS[ground][2]
        if ground:
            # On a terminal of unknown shade, a ground and its text are both the dark theme's, so they stay readable.
            foreground = on_light if shade == "light" else on_dark
            return ",".join([foreground, *effects]), _GROUNDS[ground][(shade == "light") + 2 * (depth == 256)]
        foreground = (
            "default" if role.startswith("text") else {"dark": on_dark, "light": on_light}.get(shade, on_either)
        )
        return ",".join([foreground, *effects]), "default"
    if ground in _PILLS and depth > 1:
        return _PILLS[ground][:2]
    if ground.startswith(("added", "removed")):
        basic = _ROLES[ground.removesuffix(" word")][0]
    if depth == 1 or ground == "selected":
        basic = "default,faint" if "faint" in basic and not ground else "default"
    effect = "standout" if ground in _PILLS else _PLAIN_GROUNDS.get(ground)
    return ",".join(dict.fromkeys([*basic.split(","), *effects, *([effect] if effect else [])])), "default"
