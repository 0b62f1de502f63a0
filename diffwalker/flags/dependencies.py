"""Flags for dependencies that a manifest gains, or takes from a new source. A new version raises none."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase, translate
from typing import Any

from diffwalker.content.secrets import masked
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import ChangedFile, Difference, Match, Rule, as_quote
from diffwalker.flags.source import Source

# Names, each with its source. That is empty for the usual registry.
Dependencies = Iterator[tuple[str, str]]

_REGISTRY = "package registry"
_RULE = Rule("dependency", "Dependency `{}` added", "", "", ())
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*) *(?:\[[^\]]*\])? *(?:@ *(\S+)|[=<>~!;(#\\]|$)")
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@|[?#].*")
_TOML_SECTIONS = ("dependency-groups", "requires", "crates-io")
_TOML_SECTIONS_WITHIN = (("uv", "sources"), ("", "packages"), ("", "dev-packages"))
_SOURCE_KEYS = ("git", "url", "path", "registry", "index", "source", "package")


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.match(f"/{path}"))


def find_dependencies(file: ChangedFile) -> Difference:
    read = _reader(file.path)
    if read is None:
        return Difference([], [])
    old, new = _matches(read, file.old), _matches(read, file.new)
    if new is None:
        return Difference([], [])
    if old is None:  # Only its text can tell which dependencies it had.
        return Difference([], [match for match in new if match.name not in file.old.text])
    return file.difference(old, new)


def dependency_flags(file: ChangedFile, own: Difference, _: Difference) -> Iterator[Flag]:
    read = _reader(file.path)
    if read is None or not own.gained:
        return
    known = {match.name for match in _matches(read, file.old) or []}
    for match in own.gained:
        name, origin = as_quote(masked(match.name)), as_quote(masked(_CREDENTIALS.sub("", match.value)))
        if name == _REGISTRY:
            detail = f"Package registry added: {origin}"
        elif match.name in known:
            detail = f"Dependency `{name}` now comes from {origin or 'the registry'}"
        else:
            detail = _RULE.reason.format(name) + (f", from {origin}" if origin else "")
        yield file.flag(match, detail)


def _reader(path: str) -> Callable[[Source], Dependencies] | None:
    if not is_manifest(path):
        return None
    return next(read for names, read in _READERS if any(fnmatchcase(f"/{path}", f"*/{n}") for n in names.split()))


def _matches(read: Callable[[Source], Dependencies], source: Source) -> list[Match] | None:
    """A match for each dependency. None if the manifest cannot be read, as when it is half written."""
    try:
        found = dict.fromkeys(read(source)) if source.lines else {}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    matches = []
    for name, origin in found:
        line = _line_of(source, name, origin)
        matches.append(Match(_RULE, source, line, range(line, line + 1), name, (_normal(name), origin), origin))
    return matches


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")


def _line_of(source: Source, name: str, origin: str) -> int:
    """The line that most likely declares a dependency. The parsers do not tell."""
    if origin and origin in source.text:
        return source.line_at(source.text.index(origin))
    word = re.escape(name.rpartition(":")[2])
    for start in (r"^[ \t]*", r"""["'>:]""", r"(?<![\w-])"):
        if found := re.search(rf"{start}{word}(?![\w/-])", source.text, re.MULTILINE):
            return source.line_at(found.start())
    return 0


def _package_json(source: Source) -> Dependencies:
    manifest = json.loads(source.text)
    sections = "dependencies devDependencies peerDependencies optionalDependencies require require-dev"
    for section in sections.split():
        for name, version in manifest.get(section, {}).items():
            is_version = version.startswith(("workspace:", "catalog:")) or not re.search("[:/]", version)
            yield name, "" if is_version else _npm_source(version)
    for overrides in (
        manifest.get("overrides"),
        manifest.get("resolutions"),
        manifest.get("pnpm", {}).get("overrides"),
    ):
        for name, version in (overrides or {}).items():
            if isinstance(version, str) and re.search("[:/]", version):
                yield name, _npm_source(version)


def _npm_source(version: str) -> str:
    """Where a package comes from, without the version or commit that is taken from there."""
    return re.sub(r"(?<=\w)@[\d^~].*|#.*", "", version)


def _registry_settings(source: Source) -> Dependencies:
    setting = r"""^[ \t]*+(?:@[\w-]+:)?(?:registry|npmRegistryServer|(?:extra-)?index(?:-url)?)[ =:"']+([^\s"']+)"""
    yield from ((_REGISTRY, url) for url in re.findall(setting, source.text, re.MULTILINE) if "://" in url)


def _setup_cfg(source: Source) -> Dependencies:
    for line, text in enumerate(source.lines):
        parent = source.parent(line)
        if parent is not None and ("_require" in source.lines[parent] or "extras_require" in source.section(line)):
            yield from _requirement(text[:500])


def _conda(source: Source) -> Dependencies:
    heading = ""
    for line in source.lines:
        if line[:1].isalpha():
            heading = line
        elif heading.startswith("dependencies") and line.lstrip().startswith("- "):
            yield from _requirement(line.lstrip()[2:500])


def _requirement(text: str) -> Dependencies:
    text = text.strip()
    if index := re.match(r"(?:-i|-f|--(?:extra-)?index-url|--find-links)[ =]+(\S+)", text):
        yield _REGISTRY, index[1]
    elif address := re.match(r"(?:-e +)?([\w+]+://\S+)", text):
        yield _CREDENTIALS.sub("", _without_revision(address[1])), ""
    elif found := _REQUIREMENT.match(text):
        yield found[1], _without_revision(found[2] or "")


def _without_revision(address: str) -> str:
    return re.sub(r"@[^/@]*$|[?#].*", "", address)


def _requirements_txt(source: Source) -> Dependencies:
    for line in source.lines:
        yield from _requirement(line[:500])


def _setup_py(source: Source) -> Dependencies:
    for names in re.findall(r"_requires? ?= ?\[((?:[^\[\]]|\[\w*\]){0,5000})\]", source.view("uncommented")):
        for text in re.findall(r"""["']([^"'\n]+)["']""", names):
            yield from _requirement(text)


def _toml(source: Source) -> Dependencies:
    return _toml_tables(tomllib.loads(source.text))


def _toml_tables(table: dict[str, Any], name: str = "") -> Dependencies:
    """Python's, Cargo's and Gradle's manifests nest their dependencies differently, but name them much alike."""
    for key, value in table.items():
        if key == "dynamic":  # It names files, not packages.
            continue
        if key.endswith("dependencies") or key in _TOML_SECTIONS or (name, key) in _TOML_SECTIONS_WITHIN:
            yield from _toml_entries(value)
        elif key == "libraries" and isinstance(value, dict):
            for entry in value.values():
                module = entry if isinstance(entry, str) else entry.get("module") or "{group}:{name}".format(**entry)
                yield ":".join(module.split(":")[:2]), ""
        elif key in ("index", "source") and isinstance(value, list):
            yield from ((_REGISTRY, entry["url"]) for entry in value if "url" in entry)
        elif isinstance(value, dict):
            yield from _toml_tables(value, key)


def _toml_entries(entries: object) -> Dependencies:
    if isinstance(entries, list):
        for entry in entries:
            if isinstance(entry, str):
                yield from _requirement(entry)
    elif isinstance(entries, dict):
        for name, entry in entries.items():
            if isinstance(entry, list):
                yield from _toml_entries(entry)
            elif isinstance(entry, dict):
                if not entry.get("workspace"):
                    yield name, next((str(entry[key]) for key in _SOURCE_KEYS if key in entry), "")
            elif name != "python":
                yield name, ""


def _go_mod(source: Source) -> Dependencies:
    for line in source.lines:
        words = line[:500].removeprefix("require").removeprefix("replace").split()
        if "=>" in words[:-1] and words[0] != "//":
            yield words[0], words[words.index("=>") + 1]
        elif len(words) > 1 and "." in words[0] and words[1].startswith("v") and "indirect" not in words:
            yield re.sub(r"/v\d+$", "", words[0]), ""


def _pom(source: Source) -> Dependencies:
    text = source.view("uncommented")
    artifact = r"<(?:dependency|plugin)>\s*<groupId>([^<]+)</groupId>\s*<artifactId>([^<]+)<"
    yield from ((f"{group}:{name}", "") for group, name in re.findall(artifact, text))
    yield from ((_REGISTRY, url) for url in re.findall(r"<repository>[\s\S]{0,300}?<url>([^<]+)<", text))


def _gradle(source: Source) -> Dependencies:
    text = source.view("uncommented")
    artifact = r"""(?:mplementation|[aA]pi|Only|classpath|kapt|ksp|Processor|latform)[( ]["']([\w.-]+:[\w.-]+)"""
    yield from ((name, "") for name in re.findall(artifact, text))
    by_parts = r"""\bgroup ?[:=] ?["']([\w.-]+)["'], name ?[:=] ?["']([\w.-]+)"""
    yield from ((f"{group}:{name}", "") for group, name in re.findall(by_parts, text))
    yield from ((name, "") for name in re.findall(r"""\bid[( ]["']([\w.-]+)["']\)? version""", text))
    yield from ((_REGISTRY, url) for url in re.findall(r"""\bmaven ?[({][^"'}]{0,80}["'](http[^"'\n]+)""", text))


def _nuget(source: Source) -> Dependencies:
    text = source.view("uncommented")
    yield from (
        (name, "") for name in re.findall(r'Package(?:Reference|Version) [^<>]{0,80}?Include="([^"\n]+)"', text)
    )
    yield from ((name, "") for name in re.findall(r'<package id="([^"\n]+)"', text))
    yield from ((_REGISTRY, url) for url in re.findall(r'<add key="[^"\n]*" value="(http[^"\n]+)"', text))


def _gems(source: Source) -> Dependencies:
    text = source.view("uncommented")
    for name, options in re.findall(r"""(?:\bgem|_dependency)[ (]+["']([\w.-]+)["'](.*)""", text):
        origin = re.search(r"""\b(?:git|github|path|source)(?::| =>) *["']([^"']+)""", options)
        yield name, origin[1] if origin else ""
    yield from (
        (_REGISTRY, url) for url in re.findall(r"""^source ["'](?!https://rubygems.org)([^"'\n]+)""", text, re.M)
    )


_READERS: tuple[tuple[str, Callable[[Source], Dependencies]], ...] = (
    ("package.json composer.json", _package_json),
    ("*requirements*.txt *requirements*.in", _requirements_txt),
    ("setup.py", _setup_py),
    ("setup.cfg", _setup_cfg),
    ("environment.yml environment.yaml", _conda),
    (".npmrc .yarnrc .yarnrc.yml pip.conf pip.ini .cargo/config.toml", _registry_settings),
    ("pyproject.toml Pipfile Cargo.toml *.versions.toml", _toml),
    ("go.mod", _go_mod),
    ("pom.xml", _pom),
    ("*.gradle *.gradle.kts", _gradle),
    ("*.csproj *.fsproj *.props *.vbproj packages.config [nN]u[gG]et.[cC]onfig", _nuget),
    ("Gemfile *.gemspec", _gems),
)
_MANIFEST = re.compile("|".join(translate(f"*/{name}") for names, _ in _READERS for name in names.split()))
