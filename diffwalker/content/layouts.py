"""What is only layout in each language: which commas, parentheses, quotes and line breaks mean nothing in it.

The grammars accept more than the languages do, and do not get every precedence right, so a tree alone is not trusted.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import TYPE_CHECKING

from diffwalker.content.token_reader import (
    END_OF_BLOCK,
    START_OF_BLOCK,
    BrokenError,
    Reader,
    around,
    inside,
    names,
    without_comments,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_ESCAPED_QUOTE = re.compile(rb"""\\(['"])|(\\.)""", re.DOTALL)
_OPEN_ESCAPE = re.compile(rb"\\[0-7]{1,2}\Z")  # A digit that follows would be part of it.
_DECIMAL = re.compile(rb"(\d*)\.(\d*?)0*(e.*|j)?")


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


class _Python(Reader):
    whole = names("string_content format_specifier")
    lists = names(
        "argument_list parameters lambda_parameters list set dictionary list_pattern dict_pattern class_pattern"
        " import_from_statement future_import_statement with_clause"
    )
    tuples = names("tuple tuple_pattern expression_list pattern_list subscript type_parameter")
    blocks = names("module block")
    slots = names(
        "assignment augmented_assignment return_statement expression_statement if_statement elif_clause while_statement"
        " for_statement assert_statement raise_statement delete_statement argument_list keyword_argument pair list set"
        " tuple expression_list type default_parameter typed_default_parameter with_item except_clause match_statement"
    )
    operands = names(
        "identifier call attribute subscript string concatenated_string list dictionary set tuple true false none"
        " list_comprehension dictionary_comprehension set_comprehension generator_expression"
    )
    _LINE_STARTS = re.compile(r"(\w+_(statement|definition)|(elif|else|except\w*|finally|case)_clause|decorator)\(")
    _GAP = re.compile(rb"\\\r?\n|[()]|\n([ \t\f]*)")

    def __init__(self, source: bytes, root: "Node") -> None:
        super().__init__(source, root)
        self._brackets = 0
        self._depth = 0
        indent = source[root.start_byte - root.start_point.column : root.start_byte].removeprefix(BOM_UTF8)
        self._indents = [indent if root.parent else b""]
        self._new_line = None if root.parent else indent  # The indentation of a line that has yet to be checked.

    def read(self, node: "Node") -> None:
        kind = node.type
        if kind == "string":
            self._read_strings([node])
        elif kind == "concatenated_string" and all(child.type != "comment" for child in node.children):
            self._read_strings(without_comments(node.children))
        elif kind == "block":
            if not without_comments(node.children):
                raise BrokenError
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
            is_bare = kind.endswith("_list") or around(node).type in _PYTHON_BARE_TUPLES
            return "tuple", [child for child in children if not is_bare or child.type not in ("(", ")")]
        return kind, children

    def is_redundant(self, parentheses: "Node") -> bool:
        inner, outer = inside(parentheses), around(parentheses)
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
                self._new_line = found[1]
        return super().gap_shape(gap)

    def _check_indentation(self, indent: bytes) -> None:
        """The grammar lets a line break or an indent stand almost anywhere. Python does not."""
        # Tabs and spaces must agree however wide a tab is, so a deeper margin has to begin with the one around it.
        if indent != self._indents[-1] and indent.startswith(self._indents[-1]):
            self._indents.append(indent)
        while len(self._indents) > 1 and len(indent) < len(self._indents[-1]):
            self._indents.pop()
        is_aligned = indent == self._indents[-1] and len(self._indents) - 1 == self._depth
        if not (is_aligned and self._LINE_STARTS.match(self.last.shape)):
            raise BrokenError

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
    outer = around(pattern)
    is_target = outer.type in ("assignment", "for_statement") and not outer.child_by_field_name("type")
    return is_target and [child.type for child in pattern.named_children] == ["identifier"]


def _python_text(text: bytes, prefix: bytes) -> bytes:
    """Some text of a string, as an f-string that is not raw would have it."""
    text = text.replace(b"\\", b"\\\\") if b"r" in prefix else _unquoted(text)
    return text if b"f" in prefix or b"t" in prefix else text.replace(b"{", b"{{").replace(b"}", b"}}")


_PYTHON_BARE_TUPLES = names(
    "assignment augmented_assignment return_statement for_statement for_in_clause yield match_statement"
)


class _JavaScript(Reader):
    whole = names("string regex string_fragment template_literal_type hash_bang_line")
    lists = names(
        "arguments formal_parameters array array_pattern object object_pattern named_imports export_clause"
        " type_parameters tuple_type enum_body"
    )
    blocks = names("program statement_block class_body switch_body switch_case switch_default")
    slots = names(
        "variable_declarator assignment_expression augmented_assignment_expression return_statement throw_statement"
        " arguments array pair arrow_function ternary_expression jsx_expression template_substitution spread_element"
        " field_definition public_field_definition assignment_pattern required_parameter"
    )
    operands = names("identifier this array template_string jsx_element jsx_self_closing_element")
    doubtful_break = re.compile(
        rb"((?<=\breturn)|(?<=\bthrow)|(?<=\byield)|(?<=\bbreak)|(?<=\bcontinue)|(?<=\basync))"
        rb"[ \t]*(//.*|/\*.*)?\r?\n(?!\s*(else\b|\}))|[ \t]*\r?\n\s*(=>|(\+\+|--|!)\s*[;).\n])"
    )
    _KEPT_AROUND = names("sequence_expression yield_expression")
    _KEPT_FIRST = re.compile(rb"[\s(]*(\{|function\b|class\b|let\b|async\b|['\"])")
    _TIGHT = names("call_expression member_expression subscript_expression await_expression unary_expression")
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
        inner, outer = inside(parentheses), around(parentheses)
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
            return b"?." not in text and around(outer).type != "new_expression"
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


_JAVASCRIPT_MEMBERS = names("pair pair_pattern property_signature method_signature enum_assignment")


def _jsx_text(text: bytes) -> bytes:
    return b" ".join(filter(None, re.split(rb"[ \t\r]*\n[ \t\r\n]*", text)))


class _Go(Reader):
    whole = names("interpreted_string_literal raw_string_literal rune_literal")
    lists = names("argument_list parameter_list literal_value type_parameter_list type_arguments")
    blocks = names(
        "source_file block statement_list field_declaration_list import_spec_list var_spec_list const_declaration"
        " type_declaration interface_type expression_switch_statement type_switch_statement select_statement"
    )
    slots = names("if_statement for_statement return_statement argument_list")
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
                raise BrokenError
            super().read_statements([child])


class _Rust(Reader):
    whole = names("string_literal raw_string_literal char_literal")
    lists = names(
        "arguments parameters array_expression field_initializer_list field_declaration_list enum_variant_list"
        " ordered_field_declaration_list use_list type_parameters type_arguments where_clause match_arm struct_pattern"
        " tuple_struct_pattern slice_pattern"
    )
    tuples = names("tuple_expression tuple_pattern tuple_type")
    slots = names("let_declaration arguments return_expression")
    _JUMPS = names("return_expression break_expression continue_expression")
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


class _Java(Reader):
    whole = names("string_literal character_literal")
    lists = names("array_initializer element_value_array_initializer enum_body")
    slots = names("variable_declarator return_statement argument_list")


class _CSharp(Reader):
    whole = names(
        "string_literal verbatim_string_literal raw_string_literal character_literal interpolated_string_expression"
    )
    lists = names("initializer_expression enum_member_declaration_list collection_expression switch_expression")
    slots = names("variable_declarator return_statement arrow_expression_clause")
    doubtful_break = re.compile(rb"(?<=#if)|(?<=#else)|(?<=#endif)|(?<=#region)")


class _Php(Reader):
    whole = names("string encapsed_string heredoc nowdoc shell_command_expression text text_interpolation")
    lists = names("array_creation_expression arguments formal_parameters match_block")
    slots = names("return_statement")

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


class _Kotlin(Reader):
    whole = names("string_literal multiline_string_literal character_literal")
    lists = names("value_arguments function_value_parameters class_parameters collection_literal enum_class_body")
    blocks = names("source_file block class_body")
    doubtful_break = _BREAK_BEFORE_OPERATOR


class _Spaced(Reader):
    """A language in which the spaces around an operator decide what it is, as in `a -1`."""

    doubtful_break = _BREAK_BEFORE_OPERATOR

    def add(self, key: bytes, start: int, end: int) -> None:
        super().add(key, start, end)
        if not key.strip(b"-+*/%&<>?!:") and self.source[start - 1 : start].isspace() != self._is_space_at(end):
            self.last.shape += "uneven" if key != b":" or not self._is_space_at(end) else ""

    def _is_space_at(self, offset: int) -> bool:
        return self.source[offset : offset + 1].isspace()


class _Swift(_Spaced):
    whole = names("line_string_literal multi_line_string_literal raw_string_literal regex_literal")
    lists = names("array_literal dictionary_literal")
    blocks = names("source_file statements class_body protocol_body enum_class_body")


class _Ruby(_Spaced):
    whole = names("string heredoc_body regex subshell delimited_symbol bare_string bare_symbol uninterpreted")
    lists = names("array hash argument_list")
    blocks = names("program body_statement block_body then else do begin parenthesized_statements")

    def key(self, node: "Node") -> bytes:
        text = super().key(node)
        if node.type == "string" and text[0] in b"'\"" and not re.search(rb"\\|#[{$@]", text):
            return b'"' + text[1:-1]
        return text


class _Shell(Reader):
    whole = names(
        "string raw_string ansi_c_string translated_string concatenation expansion simple_expansion heredoc_redirect"
        " variable_assignment regex extglob_pattern"
    )
    blocks = names("program compound_statement do_group subshell if_statement elif_clause else_clause case_item")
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


READERS: dict[str, type[Reader]] = {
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
