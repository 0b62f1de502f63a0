"""Which files are source, which bodies are kept, and which names are an editor's temporary files."""

import hashlib
import re
import zlib

from diffwalker.base.settings import MIB, Settings
from diffwalker.base.text import is_binary
from diffwalker.model.changes import SYMLINK, Body, FileClass, Version

# Ends the name of a file that we are still writing.
PARTIAL_SUFFIX = ".diffwalker-partial"

# Up to this size, a text file is source whatever its name.
_ANY_TEXT_BYTES = MIB

_EXTENSIONS = """
    adoc asm astro awk bash bat bazel bib bzl c cabal cc cfg cjs clj cljc cljs cmake cmd coffee conf cpp cr cs cshtml
    csproj css cts cu cue cuh cxx d dart dhall diff dockerfile dockerignore editorconfig edn ejs el elm env erb erl ex
    exs f f90 feature fish frag fs fsproj fsx gd gemspec gitattributes gitignore gleam glsl go gql gradle graphql groovy
    h haml hbs hcl heex hh hlsl hpp hrl hs htm html http hxx in ini j2 java jinja jinja2 jl js json json5 jsonc jsonnet
    jsx kt kts less liquid lisp lua m markdown md mdc mdx mjs mk ml mli mm mojo mts mustache nim nix njk npmrc nu odin
    org pas patch php pl plist pm po prisma properties props proto ps1 psm1 pug purs pxd py pyi pyx qml r rake razor rb
    rego res rkt rmd rs rst s sass sbt scala scm scss service sh sln sol sql styl sv svelte svg swift tcl templ tex tf
    tfvars thrift tmpl toml tpl ts tsx twig txt typ v vb vert vhd vim vue wat wgsl xaml xml xsd xsl yaml yml zig zon zsh
"""
_FILENAMES = """
    .babelrc .bashrc .browserslistrc .clang-format .clang-tidy .coveragerc .cursorrules .env .envrc .eslintignore
    .eslintrc .flake8 .gitkeep .gitmodules .htaccess .mailmap .node-version .npmignore .nvmrc .prettierignore
    .prettierrc .profile .pylintrc .python-version .rspec .ruby-version .tool-versions .vimrc .yarnrc .zshrc
    authors brewfile build caddyfile changelog changes cmakelists.txt codeowners containerfile contributing contributors
    copying dockerfile earthfile fastfile gemfile gnumakefile go.mod go.sum go.work jenkinsfile jest.config.ts justfile
    licence license makefile meson.build news notice package.json pipfile pkg-info podfile procfile py.typed rakefile
    readme tiltfile todo tsconfig.json vagrantfile version vite.config.ts workspace
"""
# These names take any suffix, as in `Dockerfile.dev` and `.env.local`.
_FAMILIES = (".env", "containerfile", "dockerfile", "makefile", "license")

_SCRATCH = re.compile(
    r"""  \..*\.sw[a-px] | .*~ | 4913             # vim: swap, backup and probe
        | \.\#.* | \#.*\#                         # Emacs: lock and auto-save
        | .*___jb_(tmp|old|bak)___                # JetBrains
        | .*\.kate-swp | .*\.crswap | \.goutputstream-\w+
        | sed(?=.+[A-Z])[A-Za-z0-9]{6}            # sed -i, unless its random name could be a word
        | .*\.tmp\.\d+\.(\d{3,}|[0-9a-f]{8,})     # atomic saves of agent harnesses: a pid, then a time or an id
    """,
    re.VERBOSE | re.DOTALL,
)
# Those of them that an editor touches as it saves, around the name of the file that it is saving.
_EDITOR_MARK = re.compile(
    r"\.(.+)\.(?:sw[a-px]|kate-swp)|\.#(.+)|#(.+)#|(.+)(?:~|___jb_(?:tmp|old|bak)___|\.crswap)", re.DOTALL
)
BACKUP_SUFFIXES = ("~", "___jb_old___")


def is_scratch(name: str) -> bool:
    """Whether a name is that of an editor's temporary file."""
    return _SCRATCH.fullmatch(name) is not None


def saved_by_editor(name: str) -> str | None:
    """The name of the file that an editor's backup, swap or lock file stands for."""
    found = _EDITOR_MARK.fullmatch(name)
    return found[found.lastindex or 0] if found else None


class Classifier:
    """The settings' rules for a file's class and body."""

    def __init__(self, settings: Settings) -> None:
        extensions, filenames = settings.source_extensions, settings.source_filenames
        self._extensions = {*(_EXTENSIONS.split() if extensions is None else extensions)}
        self._extensions.update(settings.source_extensions_extra)
        self._filenames = {*(_FILENAMES.split() if filenames is None else filenames), *settings.source_filenames_extra}
        self._families = tuple(f"{name}." for name in _FAMILIES if name in self._filenames)
        self._double_extensions = tuple(f".{extension}" for extension in self._extensions if "." in extension)
        self.max_blob_bytes = settings.max_blob_bytes
        self.max_track_bytes = settings.max_track_bytes
        self._detect_text = settings.detect_text and extensions is None
        self._keep_binary_bytes = settings.keep_binary_bytes
        if settings.max_blob_bytes < Settings.max_blob_bytes:  # Whoever lowers that wants nothing larger kept.
            self._keep_binary_bytes = min(settings.keep_binary_bytes, settings.max_blob_bytes)
        self.largest_body_bytes = max(self.max_blob_bytes, self._keep_binary_bytes)
        limits = (self.max_blob_bytes, self.max_track_bytes, self._keep_binary_bytes)
        rules = (sorted(self._extensions), sorted(self._filenames), self._detect_text, limits)
        # Part of every stat digest, so that files are classified anew when a session resumes with other settings.
        self.fingerprint = zlib.crc32(ascii(rules).encode())

    def classify(self, path: str, size: int, start: bytes) -> tuple[FileClass, Body]:
        """A regular file's class, and what to keep of it. `start` is its first bytes, or all of them."""
        is_kept = size <= self._keep_binary_bytes and self._keep_binary_bytes > 0
        if is_binary(start, whole=len(start) == size):
            return "opaque", "stored binary" if is_kept else "binary"
        detected = self._detect_text and size <= _ANY_TEXT_BYTES
        if detected or start.startswith(b"#!") or self.has_source_name(path):
            return "source", "stored" if size <= self.max_blob_bytes else "stored text" if is_kept else "text"
        return "opaque", "stored text" if is_kept and self._detect_text else "text"

    def version(self, path: str, content: bytes, mode: int, permissions: int | None) -> Version:
        """The version of some content that git holds, which therefore needs no large copy."""
        sha256 = hashlib.sha256(content).hexdigest()
        if mode == SYMLINK:
            return Version(sha256, len(content), SYMLINK, "source", "stored")
        version = Version(sha256, len(content), mode, *self.classify(path, len(content), content), permissions)
        return version.without_body() if version.is_large_copy else version

    def has_source_name(self, path: str) -> bool:
        name = path.rpartition("/")[2].lower()
        _, dot, extension = name.rpartition(".")
        return (
            (bool(dot) and extension in self._extensions)
            or name in self._filenames
            or name.startswith(self._families)
            or name.endswith(self._double_extensions)
        )
