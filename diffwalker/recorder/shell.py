"""What the text of a shell command says about the files that it writes. Pure.

A command that names a file may only read it. So a `Write` comes only from a redirection, or from a program whose use
of its arguments is known. What cannot be read for certain gives none, and its changes stay guesses.
"""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# `edit` changes a file that exists, `touch` adds no content, `revert` gives a file the content that HEAD has, and
# `sed` is an edit by `sed -i` of files that the command does not list.
Action = Literal["write", "edit", "touch", "remove", "move", "revert", "sed"]

_MOST_EXPANSIONS = 200
_DEEPEST = 100
_UNKNOWN = "\0"  # In place of text that only running the command would give.

# These end at once, and write only where they are redirected.
_READER = re.compile(
    r"(:|\[\[?|awk|basename|cat|cd|cmp|comm|cut|date|diff|dirname|echo|export|false|file|grep|head|jq|ls|mkdir|nl|od"
    r"|printf|pwd|read|realpath|rg|sed|set|sha256sum|stat|tac|tail|test|tr|tree|true|type|wc|which|yes"
    r"|sort(?!.* -o)|find(?!.* -(exec|delete))"
    r"|git (add|blame|branch|diff|grep|log|ls-files|remote|rev-parse|show|status|tag)) "
)
_WRAPPER = re.compile(
    r"(sudo|env|command|time|nice|nohup|exec|npx|bunx|uvx|timeout \S+|python[\d.]* -m|\w+=\S*"
    r"|(uv|poetry|pdm|hatch|pipx) run|(pnpm|yarn|bundle) exec) "
)
_FORMATTER = re.compile(
    r"(black|isort|rustfmt|ruff format|ruff( check)?(?=.* --fix)|eslint(?=.* --fix)"
    r"|(prettier|gofmt|goimports|shfmt)(?=.* (-w|--write)\b)|(clang-format|yapf|autopep8)(?=.* (-i|--in-place)\b))"
    r"(?= )(?!.* --(check|diff|dry-run)\b)"
)
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby")
_PATH = r"""(?:(?:pathlib\.)?Path\()?(['"][^'"\n]+['"]|\w+)\)?"""
_SCRIPT_WRITE = re.compile(
    rf"""\bopen\({_PATH}, *(?:mode=)?['"][wax]|(?<![\w.]){_PATH}\.write_(?:text|bytes)\("""
    rf"""|(?:(?:write|append)FileSync|File\.write)\({_PATH},"""
)
_PATCHED = re.compile(
    r"^(?:\+\+\+ (?:b/)?|--- a/|\*\*\* (?:Add File|Update File|Delete File|Move to): )([^\t\n]+)", re.M
)


class Write(NamedTuple):
    """Something that a command does to the paths that match an absolute glob, or with `below` lie in such a folder.

    It is `first` if nothing slow comes before it in the command, and `last` if nothing slow comes after.
    """

    action: Action
    pattern: str
    below: bool = False
    first: bool = False
    last: bool = False

    def covers(self, path: str) -> bool:
        return _matches(self.pattern, path, self.below)


class Command(NamedTuple):
    """A command's writes, and the paths that it `mentions`. Unless it `may_write_more`, it writes no others."""

    writes: tuple[Write, ...] = ()
    mentions: tuple[str, ...] = ()
    may_write_more: bool = True

    def names(self, path: str) -> bool:
        return any(_matches(pattern, path, below=True) for pattern in self.mentions)


@lru_cache(maxsize=256)
def read_command(text: str, folder: str) -> Command:
    """What a command that is run in an absolute `folder` writes."""
    reader = _Reader(glob.escape(folder))
    if not folder or not reader.read(text):
        return Command()
    effects = [_effect(step) for step in reader.steps]
    slow = [index for index, effect in enumerate(effects) if effect.is_slow]
    writes, may_write_more = [], False
    mentions: set[str] = set()
    for index, (step, effect) in enumerate(zip(reader.steps, effects, strict=True)):
        first, last = not slow or index <= slow[0], not slow or index >= slow[-1]
        # After `pytest &&` the write may never happen, and the operator's save would pass for it.
        may_not_run = step.is_optional or any(reader.steps[each].may_fail for each in slow if each in step.needs)
        for write in (*effect.writes, *(Write("write", word.pattern) for word in step.outputs)):
            pattern = _absolute(step.folder, write.pattern)
            may_write_more |= may_not_run or _UNKNOWN in pattern
            if not may_not_run and _UNKNOWN not in pattern:
                writes.append(write._replace(pattern=pattern, first=first, last=last))
        may_write_more |= effect.may_write_more
        if effect.may_write_more or effect.writes:
            mentions.update(_absolute(step.folder, word.pattern) for word in step.words[1:])
        mentions.update(_absolute(step.folder, word.pattern) for word in step.outputs)
    return Command(tuple(writes), tuple(mentions), may_write_more or not reader.steps)


def _absolute(folder: str, pattern: str) -> str:
    joined = posixpath.join(folder, pattern)
    return joined if _UNKNOWN in joined else posixpath.normpath(joined)


def _matches(pattern: str, path: str, below: bool) -> bool:
    wanted, names = pattern.rstrip("/").split("/"), path.split("/")
    if len(names) < len(wanted) or (len(names) > len(wanted) and not below):
        return False
    return all(
        fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))
        for name, part in zip(names, wanted, strict=False)
    )


class _Word(NamedTuple):
    """A word without its quotes, and the same as a glob in which what was quoted matches only itself."""

    text: str
    pattern: str


def _quoted(text: str) -> _Word:
    return _Word(text, glob.escape(text))


@dataclass
class _Step:
    """One program of a command. It runs only if the steps that it `needs` succeed."""

    words: list[_Word]
    folder: str
    is_optional: bool
    needs: range
    outputs: list[_Word] = field(default_factory=list)
    input: str = ""

    @property
    def may_fail(self) -> bool:
        return self.words[0].text != "sleep"


class _Reader:
    """Lists a command's steps in order, following `cd`, variables and loops over words."""

    def __init__(self, folder: str) -> None:
        self.steps: list[_Step] = []
        self._folder = folder
        self._variables: dict[str, list[_Word]] = {}
        self._depth = 0

    def read(self, text: str, is_optional: bool = False, needs: range = range(0)) -> bool:
        """False if the text is no whole command."""
        root = Parser(Language(tree_sitter_bash.language())).parse(text.encode(errors="replace")).root_node
        if not root.has_error:
            self._visit(root, is_optional, needs)
        return not root.has_error

    def _visit(self, node: Node, is_optional: bool, needs: range) -> None:
        folder, start = self._folder, len(self.steps)
        self._depth += 1
        if self._depth > _DEEPEST:
            self.steps.append(_Step([_quoted(_UNKNOWN)], folder, is_optional, needs))
        elif node.type == "command":
            self._command(node, is_optional, needs)
        elif node.type == "variable_assignment":
            self._bind(node, "name")
        elif node.type == "file_redirect":
            self._redirect(node, is_optional, needs)
        elif node.type == "heredoc_body" and self.steps:
            self.steps[-1].input = _text(node)
        else:
            if node.type == "for_statement":
                self._bind(node, "variable")
            elif node.type == "heredoc_redirect":
                start = max(0, start - 1)
            is_optional |= node.type in ("if_statement", "case_statement", "while_statement", "function_definition")
            # A here-document's text comes after the rest of its line, but belongs to the program before that.
            for child in sorted(node.children, key=lambda child: child.type != "heredoc_body"):
                is_optional |= child.type == "||"
                if child.type == "&&":
                    needs = range(needs.start if needs else start, len(self.steps))
                elif child.is_named:
                    self._visit(child, is_optional, needs)
        if node.type in ("subshell", "command_substitution"):
            self._folder = folder
        self._depth -= 1

    def _command(self, node: Node, is_optional: bool, needs: range) -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = _unwrapped([word for part in parts for word in self._expand(part)])
        texts = [word.text for word in words]
        if len(texts) > 2 and texts[0] in ("bash", "sh", "zsh") and re.fullmatch(r"-\w*c", texts[1]):
            folder = self._folder
            is_read = self.read(texts[2], is_optional, needs)
            self._folder = folder
            if is_read:
                return
        self.steps.append(_Step(words or [_quoted(":")], self._folder, is_optional, needs))
        if texts[:1] in (["cd"], ["pushd"], ["popd"]):
            is_plain = len(words) == 2 and texts[1] != "-" and not is_optional
            self._folder = _absolute(self._folder, words[1].pattern if is_plain else _UNKNOWN)
        for redirect in node.children_by_field_name("redirect"):
            self._visit(redirect, is_optional, needs)

    def _redirect(self, node: Node, is_optional: bool, needs: range) -> None:
        target = node.child_by_field_name("destination")
        if target and any(child.type in (">", ">>", "&>", "&>>", ">|") for child in node.children):
            # The parser hangs a redirection on a whole list, though it belongs to the last program.
            if not self.steps or (node.parent and node.parent.named_children[0] == node):
                self.steps.append(_Step([_quoted(":")], self._folder, is_optional, needs))
            self.steps[-1].outputs += self._expand(target)

    def _bind(self, node: Node, name_field: str) -> None:
        values = [word for value in node.children_by_field_name("value") for word in self._expand(value)]
        for name in node.children_by_field_name(name_field):
            self._variables[_text(name)] = values or [_quoted(_UNKNOWN)]

    def _expand(self, node: Node) -> list[_Word]:
        """The words that a piece of a command stands for."""
        text = _text(node)
        if braces := node.type == "concatenation" and re.fullmatch(r"([\w./*-]*)\{([\w.,/*-]+)\}([\w./*-]*)", text):
            choices = (braces[1] + choice + braces[3] for choice in braces[2].split(","))
            return [_Word(choice, choice) for choice in choices]
        if node.type in ("concatenation", "string", "command_name"):
            joined = [_quoted("")]
            for child in node.named_children:
                pairs = list(product(joined, self._expand(child)))[:_MOST_EXPANSIONS]
                joined = [_Word(one.text + other.text, one.pattern + other.pattern) for one, other in pairs]
            if node.type == "string" and all(child.type == "string_content" for child in node.named_children):
                return [_quoted(re.sub(r'\\(["\\$`])', r"\1", text[1:-1]))]  # Its pieces leave out line breaks.
            return joined
        if node.type in ("word", "number") and not text.startswith("~"):
            return [_quoted(re.sub(r"\\(.)", r"\1", text)) if "\\" in text else _Word(text, text)]
        if node.type in ("raw_string", "string_content"):
            return [_quoted(text[1:-1] if node.type == "raw_string" else text)]
        known = node.type in ("simple_expansion", "expansion") and self._variables.get(text.strip("${}"))
        return known or [_quoted(_UNKNOWN)]


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _line(words: Sequence[_Word]) -> str:
    """The words on one line, each followed by a space and holding none, and the program without its folder."""
    texts = [re.sub(r"\s", "_", word.text) for word in words]
    return "".join(f"{text} " for text in (*map(posixpath.basename, texts[:1]), *texts[1:]))


def _unwrapped(words: list[_Word]) -> list[_Word]:
    while wrapper := _WRAPPER.match(_line(words)):
        words = words[wrapper[0].count(" ") :]
    return words


class _Effect(NamedTuple):
    """What one program writes, by paths relative to its folder."""

    writes: Sequence[Write] = ()
    is_slow: bool = False
    may_write_more: bool = False


_ANYTHING = _Effect(is_slow=True, may_write_more=True)


def _effect(step: _Step) -> _Effect:
    line, arguments = _line(step.words), step.words[1:]
    program, files = line.partition(" ")[0], _operands(arguments)
    if re.match(r"(sed|perl) (.* )?(-[a-zA-Z0-9]*i|--in-place)", line):
        has_script_option = re.search(r" (-[a-zA-Z0-9]*[ef]|--expression\S*) ", line)
        files = _operands(arguments, r"-[a-zA-Z0-9]*[ef]|--expression")[0 if has_script_option else 1 :]
        unlisted = [Write("sed", ".", below=True)] if any(_UNKNOWN in file for file in files) else []
        return _Effect([*(Write("edit", file) for file in files), *unlisted])
    if re.match(r"(xargs|find) (.* )?sed (.* )?-[a-zA-Z]*i", line):
        return _Effect([Write("sed", ".", below=True)], may_write_more=True)
    if program == "sleep":
        return _Effect(is_slow=True)
    if _READER.match(line):
        return _Effect()
    if program == "git":
        return _git_effect(arguments, step.input)
    if program == "tee":
        return _Effect([Write("write", file) for file in files])
    if program in ("touch", "truncate", "chmod"):
        return _Effect([Write("touch", file) for file in _operands(arguments, "-[drst]")])
    if program in ("rm", "unlink"):
        return _Effect([Write("remove", file, below=True) for file in files])
    if program in ("cp", "mv", "ln", "install") and not re.search(r" (-t|--target-directory)", line):
        is_recursive = program == "cp" and re.search(r" (-\w*[rRa]|--recursive)", line)
        return _Effect(list(_transfers(files, program == "mv", bool(is_recursive))))
    if program in ("patch", "apply_patch"):
        return _patch_effect(step.input or "\n".join(word.text for word in arguments))
    if formatter := _FORMATTER.match(line):
        # In a folder it rewrites only some files, and nothing says which.
        named = _operands(step.words[formatter[0].count(" ") + 1 :], "--config|--ignore-path")
        return _Effect([Write("edit", file) for file in named if not glob.has_magic(file)], may_write_more=True)
    if _INTERPRETER.fullmatch(program):
        return _ANYTHING._replace(writes=list(_script_writes(step.input or "\n".join(w.text for w in arguments))))
    return _ANYTHING


def _operands(words: Sequence[_Word], takes_value: str = "") -> list[str]:
    """The patterns of the words that are neither options, nor the values of those that match `takes_value`."""
    found, remaining = [], iter(words)
    for word in remaining:
        if word.text == "--":
            found += [rest.pattern for rest in remaining]
        elif takes_value and re.fullmatch(takes_value, word.text):
            next(remaining, None)
        elif word.text and not word.text.startswith("-"):
            found.append(word.pattern)
    return found


def _transfers(files: Sequence[str], moves: bool, is_recursive: bool) -> Iterator[Write]:
    """The last of the files is the new name of the one before it, or the folder that the others go to."""
    for source in files[:-1]:
        name = posixpath.basename(source.rstrip("/"))
        if moves:
            yield Write("move", source, below=True)
        if name not in (".", "..", "*"):  # These would cover all that the folder held already.
            yield Write("write", posixpath.join(files[-1], name), below=is_recursive)
    if len(files) == 2:
        yield Write("write", files[1])


def _git_effect(arguments: Sequence[_Word], patch: str) -> _Effect:
    while len(arguments) > 1 and arguments[0].text == "-c":
        arguments = arguments[2:]
    name, files = arguments[0].text if arguments else "", _operands(arguments[1:])
    everywhere = [Write("revert", "/", below=True)]
    if name == "rm":
        return _Effect([Write("remove", file, below=True) for file in files])
    if name == "mv":
        return _Effect(list(_transfers(files, moves=True, is_recursive=False)))
    if name == "apply":
        return _patch_effect(patch)
    if name == "clean":
        return _Effect([Write("remove", file, below=True) for file in _operands(arguments[1:], "-e") or ["."]])
    if name == "stash" and files[:1] in (["pop"], ["apply"]):
        return _Effect(may_write_more=True)
    if name in ("checkout", "restore", "reset", "stash", "switch"):
        return _Effect(everywhere, may_write_more=True)
    return _ANYTHING


def _patch_effect(patch: str) -> _Effect:
    files = {glob.escape(name) for name in _PATCHED.findall(patch)}
    writes = [Write(action, file) for file in files for action in ("write", "remove")]
    return _Effect(writes, may_write_more=not files)


def _script_writes(script: str) -> Iterator[Write]:
    """The files that a script opens for writing by a name that it spells out."""
    for found in _SCRIPT_WRITE.finditer(script):
        name = found[1] or found[2] or found[3]
        if name[0] not in "'\"":
            values = re.findall(rf"\b{name} *= *{_PATH} *(?:$|;)", script[: found.start()], re.M)
            name = values[-1] if values else ""
        if name[:1] in ("'", '"'):
            yield Write("write", glob.escape(name[1:-1]))
