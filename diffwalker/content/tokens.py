"""Code as the tokens that decide what it does, with its layout left out. Blocking.

Two texts with the same tokens are the same program. Whatever is not known to be layout is kept, so a doubt makes two
texts differ. The grammars accept more than the languages do, and do not get every precedence right, so a tree alone
is not trusted: each language says which commas, parentheses and line breaks mean nothing in it.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from diffwalker.base.scheduler import give_way
from diffwalker.content.grammars import LARGEST_BYTES, PARSE_SECONDS, Parsed, language_of, parse

if TYPE_CHECKING:
    from tree_sitter import Node

END_OF_STATEMENT = b"<end>"
START_OF_BLOCK = b"<block>"
END_OF_BLOCK = b"</block>"

_COMMENTS = frozenset({"comment", "line_comment", "block_comment", "multiline_comment", "html_comment"})
_TOKENS_AT_ONCE = 100
_LAYOUT = b" \t\r\n\f(),;{}|\\"
# Tools are too many to list, so any comment that begins like `tool:`, `@tool` or `tool-disable` counts too.
_INSTRUCTION = re.compile(
    rb"""(?x) \A(\#!|//go:|//line\ |//export\ |//\ ?\+|///\ ?<(reference|amd)|/\*[#@]|//[#@])
    | (\#|//|/\*)\s*(?!https?:|\w+:(\ [a-z]+){4})
      (@[a-z]+-|\$Flow|[a-z][\w.-]*(:|-(disable|enable|ignore))|[\w-]+\ (ignore|disable|enable|off|on)\s*(\*/|$))
    | (?i:\b(noqa|nosec|nolint\w*|nosonar|nopmd|nosemgrep|noinspection|pragma|shellcheck|eslint|resharper|checkstyle
      |lcov_excl\w*|fall[ -]?thr(ough|u)|(c8|v8)\ ignore)\b|coding[:=]|\A//\ ?(unordered\ )?output:)"""
)
_COMMENT = "comment:"  # What the shape of one begins with.
_COMMENT_MARKS = re.compile(rb"\A(#+|//|/\*+)|\n\s*\*(?=\s)|\*/\Z")
_EXACT_COMMENT = re.compile(rb"\A//[/!]|@\w+\(|#\s*(include|cgo|define)")  # Tests, annotations or code may be in it.
_ESCAPED_QUOTE = re.compile(rb"""\\(['"])|(\\.)""", re.DOTALL)
_OPEN_ESCAPE = re.compile(rb"\\[0-7]{1,2}\Z")  # A digit that follows would be part of it.
_DECIMAL = re.compile(rb"(\d*)\.(\d*?)0*(e.*|j)?")


@dataclass(slots=True)
class Token:
    """A piece of code. Offsets are in bytes, and lines count from 0.

    `key` is its text in one spelling. `shape` is its place in the tree: the nodes that begin and end with it.
    Where layout ends a statement or a block, there is a token of no width.
    """

    key: bytes
    shape: str
    start: int
    end: int
    line: int
    last_line: int

    @property
    def meaning(self) -> tuple[bytes, str]:
        return self.key, self.shape

    @property
    def is_comment(self) -> bool:
        return self.shape.lstrip("#").startswith(_COMMENT)


def tokens_of(path: str, body: bytes) -> list[Token] | None:
    """The tokens of a file. None if there is no grammar for it, or it does not parse."""
    if language_of(path, body) in ("c", "cpp"):
        return _c_tokens(body, 0, len(body)) if len(body) <= LARGEST_BYTES else None
    parsed = parse(path, body)
    return parsed and tokens_in(parsed, parsed.tree.root_node)


def tokens_in(parsed: Parsed, node: "Node") -> list[Token] | None:
    """The tokens of one node of a tree. None if it has an error."""
    if parsed.language in ("c", "cpp"):
        return _c_tokens(parsed.source, node.start_byte, node.end_byte)
    if node.has_error:
        return None
    reader = _READERS[parsed.language](parsed.source, node)
    try:
        reader.read(node)
    except (_BrokenError, RecursionError):
        return None
    return _with_plain_comments(reader.tokens, is_refilled=parsed.language in ("java", "c_sharp"))


class _BrokenError(Exception):
    """The grammar accepted what the language does not, or time has run out."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


class _Reader:
    """Walks a tree and collects its tokens. Each set below holds types of node."""

    whole: ClassVar[frozenset[str]] = frozenset()  # Read as one token, as a string is.
    lists: ClassVar[frozenset[str]] = frozenset()  # A trailing comma in it is layout.
    tuples: ClassVar[frozenset[str]] = frozenset()  # The same, unless that is its only comma.
    blocks: ClassVar[frozenset[str]] = frozenset()  # Holds statements, which a line break or a `;` ends.
    slots: ClassVar[frozenset[str]] = frozenset()  # Parentheses around a child of it are layout.
    operands: ClassVar[frozenset[str]] = frozenset()  # Parentheses around it are layout anywhere.
    # Matches the text around a line break, inside a statement, that may end the statement whatever the grammar says.
    doubtful_break: ClassVar[re.Pattern[bytes] | None] = None

    def __init__(self, source: bytes, root: "Node") -> None:
        self.source = source
        self.tokens: list[Token] = []
        self.opened = ""  # The shape so far of the next token.
        self.last = Token(b"", "", 0, 0, 0, 0)  # The last token that is no comment and has a width.
        self._next_pause = _TOKENS_AT_ONCE
        self._deadline = time.thread_time() + PARSE_SECONDS
        self.offset = root.start_byte
        self.line = root.start_point.row

    def read(self, node: "Node") -> None:
        kind = node.type
        if kind in _COMMENTS:
            self.add_comment(node.start_byte, node.end_byte)
        elif kind in self.whole or not node.child_count:
            if node.start_byte < node.end_byte:
                self.add(self.key(node), node.start_byte, node.end_byte)
        else:
            self.read_children(*self.plain(node))

    def read_children(self, kind: str, children: Sequence["Node"]) -> None:
        """A `kind` that is empty leaves no trace in the shapes."""
        if kind in self.blocks:
            self.read_statements(children)
            return
        if len(self.tokens) >= self._next_pause:
            self._next_pause += _TOKENS_AT_ONCE
            give_way()
            if time.thread_time() > self._deadline:
                raise _BrokenError
        self.opened += kind and kind + "("
        for index, child in enumerate(children):
            if index and self.doubtful_break and self.doubtful_break.match(self.source, self.last.end):
                self.opened += "" if child.type in _COMMENTS else "\n"
            self.read(child)
        self.last.shape += kind and ")"

    def read_statements(self, children: Sequence["Node"]) -> None:
        for child in children:
            if child.type not in (";", "\n", "empty_statement"):
                self.read(child)
                if child.is_named and child.type not in _COMMENTS:
                    self.add_boundary(END_OF_STATEMENT)

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        """A node's type and children, in the one form that stands for all its layouts."""
        kind, children = node.type, node.children
        if kind == "parenthesized_expression" and self.is_redundant(node):
            return "", children[1:-1]
        if kind in self.lists or (kind in self.tuples and sum(child.type == "," for child in children) > 1):
            return kind, _without_trailing_comma(children)
        return kind, children

    def is_redundant(self, parentheses: "Node") -> bool:
        inner, outer = _inside(parentheses), _around(parentheses)
        return inner.type in self.operands or outer.type in self.slots

    def key(self, node: "Node") -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def add(self, key: bytes, start: int, end: int) -> None:
        self.last = self._append(key, start, end)
        self.last.shape += self.opened
        self.opened = ""

    def add_comment(self, start: int, end: int) -> None:
        text = self.source[start:end].rstrip()
        comment = self._append(text, start, start + len(text))
        comment.shape = _COMMENT + comment.shape

    def add_boundary(self, key: bytes) -> None:
        """A token of no width. It stands before the comments that follow the code, wherever the grammar put those."""
        index, last = len(self.tokens), self.last
        while index and self.tokens[index - 1].start >= last.end and self.tokens[index - 1].end > last.end:
            index -= 1
        self.tokens.insert(index, Token(key, "", last.end, last.end, last.last_line, last.last_line))

    def gap_shape(self, gap: bytes) -> str:
        """What counts of the text between two tokens. A grammar may leave some text out of its tree."""
        return gap.translate(None, _LAYOUT).decode("latin-1")

    def _append(self, key: bytes, start: int, end: int) -> Token:
        gap = self.source[self.offset : start]
        line = self.line + gap.count(b"\n")
        self.offset, self.line = end, line + self.source.count(b"\n", start, end)
        token = Token(key, self.gap_shape(gap) if gap else "", start, end, line, self.line)
        self.tokens.append(token)
        return token


def _code(children: Sequence["Node"]) -> list["Node"]:
    return [child for child in children if child.type not in _COMMENTS and child.type != "line_continuation"]


def _inside(node: "Node") -> "Node":
    """What some pairs of parentheses hold."""
    while node.type == "parenthesized_expression" and (inner := _code(node.named_children)):
        node = inner[0]
    return node


def _around(node: "Node") -> "Node":
    """The nearest node around this one that is no pair of parentheses."""
    outer = node.parent or node
    return _around(outer) if outer.type == "parenthesized_expression" and outer is not node else outer


def _without_trailing_comma(children: list["Node"]) -> list["Node"]:
    code = _code(children)
    if code and code[-1].type in (")", "]", "}", ">"):
        code.pop()
    if len(code) > 1 and code[-1].type == "," and code[-2].is_named and "rest_pattern" not in code[-2].type:
        return [child for child in children if child is not code[-1]]
    return children


def _with_plain_comments(tokens: list[Token], is_refilled: bool) -> list[Token]:
    """Reduce each comment to its words, unless a tool reads it.

    Where formatters refill comments, a run of `//` lines becomes one token.
    """
    result: list[Token] = []
    instructions = []
    for token in tokens:
        text = token.key
        if not token.is_comment:
            pass
        elif _INSTRUCTION.search(text):
            instructions.append(token)
            token.key = b"!" + b"\n".join(line.strip() for line in text.split(b"\n"))
        elif _EXACT_COMMENT.search(text):
            token.key = b"=" + b"\n".join(line.strip() for line in text.split(b"\n"))
        else:
            words = _COMMENT_MARKS.sub(b" ", text).split()
            token.key = b" ".join([text[:1] if text[0] == ord("#") else text[:2], *words])
            last = result[-1] if result else token
            goes_on = last.last_line + 1 == token.line and last.key.startswith(b"// ") and text.startswith(b"//")
            if is_refilled and goes_on:
                last.key, last.end, last.last_line = b" ".join([last.key, *words]), token.end, token.last_line
                continue
        result.append(token)
    if instructions:
        _bind_instructions(result, instructions)
    return result


def _bind_instructions(tokens: list[Token], instructions: list[Token]) -> None:
    """Make the code that a tool's comment is about part of it: the rest of its line, or else the next line."""
    lines: dict[int, list[bytes]] = {}
    for token in tokens:
        if token.start < token.end:
            lines.setdefault(token.line, []).append(token.key)
    for comment in instructions:
        own = lines[comment.line]
        if len(own) == 1 and re.search(rb"\A!#!|coding[:=]", comment.key):
            comment.shape += f" on line {min(comment.line, 2)}"
        else:
            comment.shape += repr(own if len(own) > 1 else lines.get(comment.last_line + 1))


def _unquoted(content: bytes) -> bytes:
    """The inside of a string, without the backslashes that only its kind of quote needed."""
    return _ESCAPED_QUOTE.sub(rb"\1\2", content) if b"\\" in content else content


def _number(text: bytes) -> bytes:
    text = text.lower()
    if text.startswith(b"0x"):
        return text
    text = text.replace(b"e+", b"e")
    found = _DECIMAL.fullmatch(text)
    return b"%s.%s%s" % (found[1] or b"0", found[2], found[3] or b"") if found else text


class _Python(_Reader):
    whole = _names("string_content format_specifier")
    lists = _names(
        "argument_list parameters lambda_parameters list set dictionary list_pattern dict_pattern class_pattern"
        " import_from_statement future_import_statement with_clause"
    )
    tuples = _names("tuple tuple_pattern expression_list pattern_list subscript type_parameter")
    blocks = _names("module block")
    slots = _names(
        "assignment augmented_assignment return_statement expression_statement if_statement elif_clause while_statement"
        " for_statement assert_statement raise_statement delete_statement argument_list keyword_argument pair list set"
        " tuple expression_list type default_parameter typed_default_parameter with_item except_clause match_statement"
    )
    operands = _names(
        "identifier call attribute subscript string concatenated_string list dictionary set tuple true false none"
        " list_comprehension dictionary_comprehension set_comprehension generator_expression"
    )
    _LINE_STARTS = re.compile(r"(\w+_(statement|definition)|(elif|else|except\w*|finally|case)_clause|decorator)\(")
    _GAP = re.compile(rb"\\\r?\n|[()]|\n([ \t\f]*)")

    def __init__(self, source: bytes, root: "Node") -> None:
        super().__init__(source, root)
        self._brackets = 0
        self._depth = 0
        indent = _indentation(source[root.start_byte - root.start_point.column : root.start_byte])
        self._indents = [indent if root.parent else 0]
        self._new_line = None if root.parent else indent  # The indentation of a line that has yet to be checked.

    def read(self, node: "Node") -> None:
        kind = node.type
        if kind == "string":
            self._read_strings([node])
        elif kind == "concatenated_string" and all(child.type != "comment" for child in node.children):
            self._read_strings(_code(node.children))
        elif kind == "block":
            if not _code(node.children):
                raise _BrokenError
            self.add_boundary(START_OF_BLOCK)
            self._depth += 1
            self.read_statements(node.children)
            self._depth -= 1
            self.add_boundary(END_OF_BLOCK)
        elif kind != "line_continuation":
            super().read(node)

    def read_children(self, kind: str, children: Sequence["Node"]) -> None:
        if children and (children[-1].type == "block" or kind.endswith(("_statement", "_definition"))):
            # The depth of the next statement says where this one ends, so its last token need not.
            self.opened += f"{kind}({self._depth}"
            kind = ""
        super().read_children(kind, children)

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        kind, children = super().plain(node)
        if kind in ("import_from_statement", "future_import_statement", "with_clause"):
            return kind, [child for child in children if child.type not in ("(", ")")]
        if kind == "class_definition":
            return kind, [child for child in children if child.type != "argument_list" or child.child_count > 2]
        if kind in ("tuple", "tuple_pattern", "expression_list", "pattern_list"):
            if all(child.type != "," for child in node.children):
                return ("", children[1:-1]) if _is_lone_target(node) else (kind, children)
            is_bare = kind.endswith("_list") or _around(node).type in _PYTHON_BARE_TUPLES
            return "tuple", [child for child in children if not is_bare or child.type not in ("(", ")")]
        return kind, children

    def is_redundant(self, parentheses: "Node") -> bool:
        inner, outer = _inside(parentheses), _around(parentheses)
        if inner.type == "named_expression":
            return outer.type in ("if_statement", "elif_clause", "while_statement")
        if inner.type in ("yield", "list_splat", "as_pattern", "tuple") or outer.type == "interpolation":
            return False
        if outer.type == "as_pattern":
            return inner.type in self.operands and inner.type != "tuple"
        return super().is_redundant(parentheses)

    def key(self, node: "Node") -> bytes:
        text = super().key(node)
        return _number(text) if node.type in ("integer", "float") else text

    def add(self, key: bytes, start: int, end: int) -> None:
        super().add(key, start, end)
        if self._new_line is not None:
            self._check_indentation(self._new_line)
            self._new_line = None
        self._brackets += (key in (b"(", b"[", b"{")) - (key in (b")", b"]", b"}"))

    def gap_shape(self, gap: bytes) -> str:
        for found in self._GAP.finditer(gap):
            self._brackets += (found[0] == b"(") - (found[0] == b")")
            if found[1] is not None and not self._brackets:
                self._new_line = _indentation(found[1])
        return super().gap_shape(gap)

    def _check_indentation(self, indent: int) -> None:
        """The grammar lets a line break or an indent stand almost anywhere. Python does not."""
        if indent > self._indents[-1]:
            self._indents.append(indent)
        while len(self._indents) > 1 and indent < self._indents[-1]:
            self._indents.pop()
        is_aligned = indent == self._indents[-1] and len(self._indents) - 1 == self._depth
        if not (is_aligned and self._LINE_STARTS.match(self.last.shape)):
            raise _BrokenError

    def _read_strings(self, strings: list["Node"]) -> None:
        """Strings that stand side by side are one, and formatters join them."""
        prefixes = [super(_Python, self).key(each.children[0]).rstrip(b"'\"").lower() for each in strings]
        kinds = {letter for prefix in prefixes for letter in prefix if letter not in b"ru"}
        key = bytes(sorted(kinds)) + b"u" * (prefixes[0] == b"u") + b'"'
        for string, prefix in zip(strings, prefixes, strict=True):
            opening, *parts, closing = string.children
            quote, offset = super().key(opening)[len(prefix) :], opening.end_byte
            key += b"\0" if _OPEN_ESCAPE.search(key[-3:]) else b""
            for part in (part for part in parts if part.type == "interpolation"):
                key += _python_text(self.source[offset : part.start_byte], prefix) + self._field(part, quote)
                offset = part.end_byte
            key += _python_text(self.source[offset : closing.end_byte - len(quote)], prefix)
        self.add(key, strings[0].start_byte, strings[-1].end_byte)

    def _field(self, node: "Node", quote: bytes) -> bytes:
        """A field of an f-string. With `=`, its own text is printed."""
        if any(child.type == "=" for child in node.children):
            return super().key(node)
        reader = _Python(self.source, node)
        reader.read(node)
        # Only Python 3.12 and later allow these in a field.
        novelties = [each in super(_Python, self).key(node) for each in (quote, b"\n", b"\\")]
        return b"\0" + repr([*novelties, *(token.meaning for token in reader.tokens)]).encode()


def _is_lone_target(pattern: "Node") -> bool:
    """Whether it is like the `(a)` of `(a) = 1`. With a type, the parentheses keep the annotation from being stored."""
    outer = _around(pattern)
    is_target = outer.type in ("assignment", "for_statement") and not outer.child_by_field_name("type")
    return is_target and [child.type for child in pattern.named_children] == ["identifier"]


def _python_text(text: bytes, prefix: bytes) -> bytes:
    """Some text of a string, as an f-string that is not raw would have it."""
    text = text.replace(b"\\", b"\\\\") if b"r" in prefix else _unquoted(text)
    return text if b"f" in prefix or b"t" in prefix else text.replace(b"{", b"{{").replace(b"}", b"}}")


def _indentation(margin: bytes) -> int:
    """Tabs and spaces must agree however wide a tab is, so no number of spaces may equal one."""
    return margin.count(b" ") + 1000 * margin.count(b"\t")


_PYTHON_BARE_TUPLES = _names(
    "assignment augmented_assignment return_statement for_statement for_in_clause yield match_statement"
)


class _JavaScript(_Reader):
    whole = _names("string regex string_fragment template_literal_type hash_bang_line")
    lists = _names(
        "arguments formal_parameters array array_pattern object object_pattern named_imports export_clause"
        " type_parameters tuple_type enum_body"
    )
    blocks = _names("program statement_block class_body switch_body switch_case switch_default")
    slots = _names(
        "variable_declarator assignment_expression augmented_assignment_expression return_statement throw_statement"
        " arguments array pair arrow_function ternary_expression jsx_expression template_substitution spread_element"
        " field_definition public_field_definition assignment_pattern required_parameter"
    )
    operands = _names("identifier this array template_string jsx_element jsx_self_closing_element")
    doubtful_break = re.compile(
        rb"((?<=\breturn)|(?<=\bthrow)|(?<=\byield)|(?<=\bbreak)|(?<=\bcontinue)|(?<=\basync))"
        rb"[ \t]*(//.*|/\*.*)?\r?\n(?!\s*(else\b|\}))|[ \t]*\r?\n\s*(=>|(\+\+|--|!)\s*[;).\n])"
    )
    _KEPT_AROUND = _names("sequence_expression yield_expression")
    _KEPT_FIRST = re.compile(rb"[\s(]*(\{|function\b|class\b|let\b|async\b|['\"])")
    _TIGHT = _names("call_expression member_expression subscript_expression await_expression unary_expression")
    _PROPERTY = re.compile(rb"[A-Za-z_$][\w$]*")

    def read(self, node: "Node") -> None:
        if node.type == "jsx_element":
            self._read_element(node)
        else:
            super().read(node)

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        kind, children = super().plain(node)
        if kind in ("object_type", "interface_body"):
            return kind, [child for child in children if child.type not in (",", ";")]
        if kind == "union_type" and children[0].type == "|":
            return "", children[1:]
        if kind == "parenthesized_type" and node.parent and self._is_type_redundant(children[1], node.parent):
            return "", children[1:-1]
        if kind == "new_expression":
            return kind, [child for child in children if child.type != "arguments" or child.child_count > 2]
        if kind == "formal_parameters" and node.parent and node.parent.type == "arrow_function":
            return self._plain_parameters(kind, children)
        if kind not in self.blocks and kind != "for_statement":
            return kind, [child for child in children if child.type != ";"] or children
        return kind, children

    def _is_type_redundant(self, inner: "Node", outer: "Node") -> bool:
        if outer.type == "conditional_type":
            return inner.type not in ("conditional_type", "function_type", "constructor_type", "infer_type")
        if outer.type == "union_type":
            return inner.type in ("intersection_type", "type_query", "index_type_query")
        if outer.type == "array_type":
            return inner.type == "type_query"
        return outer.type in (
            "type_arguments",
            "type_alias_declaration",
            "type_annotation",
            "constraint",
            "default_type",
        )

    def _plain_parameters(self, kind: str, children: list["Node"]) -> tuple[str, list["Node"]]:
        """`(x) =>` is `x =>`."""
        only = children[1] if len(children) == 3 else children[0]
        if only.type == "required_parameter" and only.child_count == 1:
            only = only.children[0]
        return ("", [only]) if only.type == "identifier" else (kind, children)

    def is_redundant(self, parentheses: "Node") -> bool:
        inner, outer = _inside(parentheses), _around(parentheses)
        text = self.source[parentheses.start_byte : parentheses.end_byte]
        if inner.type in self._KEPT_AROUND or outer.child_by_field_name("condition") == parentheses:
            return outer.type == "ternary_expression" and inner.type in self._TIGHT | {"binary_expression"}
        if outer.type in ("expression_statement", "arrow_function"):
            return not self._KEPT_FIRST.match(text)
        if outer.type == "binary_expression":
            operators = {self.key(each) for node in (inner, outer) for each in node.children if not each.is_named}
            is_strict = b"**" in operators or (b"??" in operators and bool(operators & {b"||", b"&&"}))
            return not is_strict and (inner.type in self._TIGHT | self.operands or inner.type == "binary_expression")
        if outer.type in ("member_expression", "subscript_expression") and inner.type == "call_expression":
            return b"?." not in text and _around(outer).type != "new_expression"
        if inner.type == "function_expression" and outer.type == "call_expression":
            return self.last.key in (b"!", b"+", b"=", b"(", b"return") and not self.opened.startswith("expression_s")
        if inner.type == "assignment_expression" and outer.type == "sequence_expression":
            return not self._KEPT_FIRST.match(text)
        if outer.type == "assignment_expression" and outer.start_byte == parentheses.start_byte:
            return False
        return super().is_redundant(parentheses)

    def key(self, node: "Node") -> bytes:
        text, kind = super().key(node), node.type
        if kind == "number":
            return _number(text).replace(b".e", b"e").removesuffix(b".")
        if kind != "string" or node.parent is None:
            return text
        outer, content = node.parent, text[1:-1]
        is_name = node in (outer.child_by_field_name("key"), outer.child_by_field_name("name"))
        if is_name and outer.type in _JAVASCRIPT_MEMBERS and self._PROPERTY.fullmatch(content):
            return content
        return b'"' + (content if outer.type == "jsx_attribute" else _unquoted(content))

    def _read_element(self, node: "Node") -> None:
        """The text between tags is one token, as React reads it: lines are trimmed, and `{" "}` is a space."""
        opening, *children = node.children
        self.opened += "jsx_element("
        self.read(opening)
        text, start = b"", opening.end_byte
        offset = start
        for child in children:
            if child.type in ("jsx_text", "html_character_reference"):
                continue
            text += _jsx_text(self.source[offset : child.start_byte])
            if super().key(child) in (b'{" "}', b"{' '}"):
                text, offset = text + b" ", child.end_byte
                continue
            if text:
                written = self.source[start : child.start_byte]
                start += len(written) - len(written.lstrip()) if written.strip() else 0
                self.add(b">" + text, start, start + len(written.strip() or written))
            self.read(child)
            text, start, offset = b"", child.end_byte, child.end_byte
        self.last.shape += ")"


_JAVASCRIPT_MEMBERS = _names("pair pair_pattern property_signature method_signature enum_assignment")


def _jsx_text(text: bytes) -> bytes:
    return b" ".join(filter(None, re.split(rb"[ \t\r]*\n[ \t\r\n]*", text)))


class _Go(_Reader):
    whole = _names("interpreted_string_literal raw_string_literal rune_literal")
    lists = _names("argument_list parameter_list literal_value type_parameter_list type_arguments")
    blocks = _names(
        "source_file block statement_list field_declaration_list import_spec_list var_spec_list const_declaration"
        " type_declaration interface_type expression_switch_statement type_switch_statement select_statement"
    )
    slots = _names("if_statement for_statement return_statement argument_list")
    # Go ends a statement at any line break after a name, a literal or a closing bracket.
    doubtful_break = re.compile(rb"""(?<=[\w)\]}"'`])(?<!\belse)[ \t]*(//.*|/\*.*)?\r?\n""")

    def add_comment(self, start: int, end: int) -> None:
        if self.source[start:end].strip() != b"//":  # Gofmt adds and drops empty lines in a comment.
            super().add_comment(start, end)
        else:
            self.line += self.source.count(b"\n", self.offset, end)
            self.offset = end

    def is_redundant(self, parentheses: "Node") -> bool:
        return b"{" not in self.key(parentheses) and super().is_redundant(parentheses)

    def read_statements(self, children: Sequence["Node"]) -> None:
        for index, child in enumerate(children):
            if index and child.type == "{" and self.doubtful_break.match(self.source, self.last.end):
                raise _BrokenError
            super().read_statements([child])


class _Rust(_Reader):
    whole = _names("string_literal raw_string_literal char_literal")
    lists = _names(
        "arguments parameters array_expression field_initializer_list field_declaration_list enum_variant_list"
        " ordered_field_declaration_list use_list type_parameters type_arguments where_clause match_arm struct_pattern"
        " tuple_struct_pattern slice_pattern"
    )
    tuples = _names("tuple_expression tuple_pattern tuple_type")
    slots = _names("let_declaration arguments return_expression")
    _JUMPS = _names("return_expression break_expression continue_expression")
    _quoted_brackets = 0  # Those open in a `stringify!`, which makes a string of them, spaces and all.

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        kind, children = super().plain(node)
        outer = node.parent or node
        if kind == "expression_statement" and (len(children) == 1 or children[0].type in self._JUMPS):
            return "", [child for child in children if child.type != ";"]
        if kind == "block" and outer.type in ("match_arm", "closure_expression") and self._is_one_value(children):
            return "", children[1:-1]
        if kind == "token_tree" and not self._quoted_brackets and self._is_list(node, outer):
            return kind, [*children[:-2], children[-1]] if children[-2].type == "," else children
        return kind, children

    def add(self, key: bytes, start: int, end: int) -> None:
        is_apart = self.last.end < start
        super().add(key, start, end)
        if self._quoted_brackets or self.source.endswith(b"stringify!", 0, start):
            self._quoted_brackets += (key in (b"(", b"[", b"{")) - (key in (b")", b"]", b"}"))
            self.last.shape += " " * is_apart

    def _is_list(self, tree: "Node", outer: "Node") -> bool:
        """Whether brackets in a macro hold an array or the arguments of a call. A macro's own may mean anything."""
        if outer.type != "token_tree":
            return self.key(outer.children[0]) in (b"vec", b"derive")
        return self.key(tree.children[0]) == b"[" or (self.last.key[-1:].isalnum() and self.last.end == tree.start_byte)

    def _is_one_value(self, block: list["Node"]) -> bool:
        if len(block) != 3 or block[1].type.endswith(("_item", "_declaration", "comment")):
            return False
        return not self.key(block[1]).endswith(b";") or block[1].children[0].type in self._JUMPS

    def gap_shape(self, gap: bytes) -> str:
        # Inside a macro's brackets, `& &` and `&&` may be two tokens each and still differ.
        follows = self.source[self.offset - 1 : self.offset]
        is_split = self.last.key in (b"&", b"|") and follows == self.last.key and gap.isspace()
        return " " if is_split else super().gap_shape(gap)


class _Java(_Reader):
    whole = _names("string_literal character_literal")
    lists = _names("array_initializer element_value_array_initializer enum_body")
    slots = _names("variable_declarator return_statement argument_list")


class _CSharp(_Reader):
    whole = _names(
        "string_literal verbatim_string_literal raw_string_literal character_literal interpolated_string_expression"
    )
    lists = _names("initializer_expression enum_member_declaration_list collection_expression switch_expression")
    slots = _names("variable_declarator return_statement arrow_expression_clause")
    doubtful_break = re.compile(rb"(?<=#if)|(?<=#else)|(?<=#endif)|(?<=#region)")


class _Php(_Reader):
    whole = _names("string encapsed_string heredoc nowdoc shell_command_expression text text_interpolation")
    lists = _names("array_creation_expression arguments formal_parameters match_block")
    slots = _names("return_statement")

    def key(self, node: "Node") -> bytes:
        text = super().key(node)
        if node.type in ("string", "encapsed_string") and not re.search(rb"[\\$]", text) and text[0] in b"'\"":
            return b'"' + text[1:-1]
        return text

    def gap_shape(self, gap: bytes) -> str:
        # What stands outside `<?php` is printed.
        return repr(gap) if not self.tokens or self.last.key.startswith(b"?>") else super().gap_shape(gap)

    def read(self, node: "Node") -> None:
        if node.type == "program":
            self.offset = self.line = 0
        super().read(node)
        if node.type == "program" and self.last.key.startswith(b"?>"):
            self.last.shape += repr(self.source[self.offset :])


# In these three, a line that begins with a bracket or an operator may or may not go on from the line before.
_BREAK_BEFORE_OPERATOR = re.compile(rb"""(?<=[\w)\]}"'?!])[ \t]*(//.*|#.*)?\r?\n\s*[-+*/%<>=({\[]""")


class _Kotlin(_Reader):
    whole = _names("string_literal multiline_string_literal character_literal")
    lists = _names("value_arguments function_value_parameters class_parameters collection_literal enum_class_body")
    blocks = _names("source_file block class_body")
    doubtful_break = _BREAK_BEFORE_OPERATOR


class _Spaced(_Reader):
    """A language in which the spaces around an operator decide what it is, as in `a -1`."""

    doubtful_break = _BREAK_BEFORE_OPERATOR

    def add(self, key: bytes, start: int, end: int) -> None:
        super().add(key, start, end)
        if not key.strip(b"-+*/%&<>?!:") and self.source[start - 1 : start].isspace() != self._is_space_at(end):
            self.last.shape += "uneven" if key != b":" or not self._is_space_at(end) else ""

    def _is_space_at(self, offset: int) -> bool:
        return self.source[offset : offset + 1].isspace()


class _Swift(_Spaced):
    whole = _names("line_string_literal multi_line_string_literal raw_string_literal regex_literal")
    lists = _names("array_literal dictionary_literal")
    blocks = _names("source_file statements class_body protocol_body enum_class_body")


class _Ruby(_Spaced):
    whole = _names("string heredoc_body regex subshell delimited_symbol bare_string bare_symbol uninterpreted")
    lists = _names("array hash argument_list")
    blocks = _names("program body_statement block_body then else do begin parenthesized_statements")

    def key(self, node: "Node") -> bytes:
        text = super().key(node)
        if node.type == "string" and text[0] in b"'\"" and not re.search(rb"\\|#[{$@]", text):
            return b'"' + text[1:-1]
        return text


class _Shell(_Reader):
    whole = _names(
        "string raw_string ansi_c_string translated_string concatenation expansion simple_expansion heredoc_redirect"
        " variable_assignment regex extglob_pattern"
    )
    blocks = _names("program compound_statement do_group subshell if_statement elif_clause else_clause case_item")
    doubtful_break = re.compile(rb"(?<![|&(])[ \t]*\n(?!\s*(do|esac|\{)\s)")

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        return node.type, [child for child in node.children if child.type != ";" or "c_style" in node.type]

    def gap_shape(self, gap: bytes) -> str:
        return gap.replace(b"\\\n", b"").translate(None, b" \t\n;").decode("latin-1")

    def add(self, key: bytes, start: int, end: int) -> None:
        # Two words with nothing between them are one.
        is_joined = not self.source[self.last.end : start].replace(b"\\\n", b"")
        is_joined &= self.last.key[-1:] not in b"<>|&;()" and key[:1] not in b"<>|&;()"
        super().add(key, start, end)
        self.last.shape += "joined" if is_joined else ""


_READERS: dict[str, type[_Reader]] = {
    "python": _Python,
    "javascript": _JavaScript,
    "typescript": _JavaScript,
    "tsx": _JavaScript,
    "go": _Go,
    "rust": _Rust,
    "java": _Java,
    "c_sharp": _CSharp,
    "php": _Php,
    "kotlin": _Kotlin,
    "swift": _Swift,
    "ruby": _Ruby,
    "bash": _Shell,
}

_C_TOKEN = re.compile(
    rb"""(?x) (?P<comment>//(?:\\\r?\n|.)*|/\*[\s\S]*?(?:\*/|\Z))
    | (?P<directive>\#[ \t]*(?:(?:include|import)[ \t]*<[^>\n]*>|define[ \t]+\w+\(?|(?:error|warning)\b.*)?(?!\#))
    | (?P<line_break>\n) | (?P<space>[ \t\r\f]+|\\\r?\n)
    | (?:u8|[uUL])?R"(?P<mark>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=mark)"|\Z)
    | (?:u8|[uUL])?(?:"(?:[^"\\\n]|\\[\s\S])*"?\w*|'(?:[^'\\\n]|\\[\s\S])*'?)
    | \.?\d(?:[eEpP][-+]|['\w.])* | [\w$\x80-\xff](?:(?:\\\r?\n)?[\w$\x80-\xff])*
    | \#\#|<=>|->\*?|\.\*|\.\.\.|::|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^!=<>]=|[\s\S]"""
)
_C_QUOTING_MACRO = re.compile(rb"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)\((?:\\\r?\n|.)*?(?<!#)#[ \t]*\w")


def _c_tokens(source: bytes, start: int, end: int) -> list[Token]:
    """C and C++ are split into tokens before macros are expanded, so this needs no tree, which macros often break."""
    tokens: list[Token] = []
    line = source.count(b"\n", 0, start)
    in_directive = is_apart = False
    quoting = set(_C_QUOTING_MACRO.findall(source))  # Macros that make a string of their arguments, spaces and all.
    quoted_brackets = 0
    for found in _C_TOKEN.finditer(source, start, end):
        key, kind, shape = found[0], found.lastgroup, ""
        first_line, line = line, line + key.count(b"\n")
        if kind == "line_break":
            give_way()
        if kind == "line_break" and in_directive:
            last, in_directive = tokens[-1], False
            tokens.append(Token(END_OF_STATEMENT, "", last.end, last.end, last.last_line, last.last_line))
        if kind in ("line_break", "space"):
            is_apart = True
            continue
        if kind == "comment":
            key, shape = key.rstrip(), _COMMENT
        elif kind == "directive":
            is_first = not source[source.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip()
            key, shape = b" ".join(key[1:].replace(b"<", b" <").split()), "#" if in_directive or is_first else "stray #"
            in_directive |= is_first
        elif quoted_brackets or (key == b"(" and tokens and _is_quoting(tokens[-1].key, quoting)):
            quoted_brackets += (key == b"(") - (key == b")")
            shape = " " if is_apart and key != b")" and tokens[-1].key != b"(" else ""
        tokens.append(Token(key, "#" * in_directive + shape, found.start(), found.end(), first_line, line))
        is_apart = False
    return _with_plain_comments(tokens, is_refilled=True)


def _is_quoting(name: bytes, quoting: set[bytes]) -> bool:
    return name in quoting or b"STRINGI" in name.upper()
