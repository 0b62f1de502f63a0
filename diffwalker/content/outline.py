"""The functions, methods and classes of a file, as its grammar finds them. Blocking."""

import re
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from cachetools import LRUCache, cached

from diffwalker.base.scheduler import give_way
from diffwalker.content.grammars import Parsed, content_key, parse

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["function", "method", "class", "struct", "enum", "interface", "type", "module", "test"]
# An `impl` or an `extension` only gives its methods a name to stand under.
_Role = Kind | Literal["extension"]

_LONGEST_NAME = 120
_LONGEST_LINE = 400
_DEEPEST = 20


def _roles(**types: str) -> dict[str, _Role]:
    return {name: role.rstrip("_") for role, names in types.items() for name in names.split()}  # type: ignore[misc]


_JAVASCRIPT = _roles(
    function="function_declaration generator_function_declaration function_expression generator_function"
    " arrow_function function_signature",
    method="method_definition method_signature abstract_method_signature",
    class_="class_declaration abstract_class_declaration class",
    interface="interface_declaration",
    enum="enum_declaration",
    type="type_alias_declaration",
    module="internal_module",
)
_C = _roles(
    function="function_definition",
    class_="class_specifier",
    struct="struct_specifier union_specifier",
    enum="enum_specifier",
)
_DEFINITIONS: dict[str, dict[str, _Role]] = {
    "python": _roles(function="function_definition", class_="class_definition"),
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": _roles(function="function_declaration", method="method_declaration method_elem", type="type_spec type_alias"),
    "rust": _roles(
        function="function_item function_signature_item macro_definition",
        struct="struct_item union_item",
        enum="enum_item",
        interface="trait_item",
        type="type_item",
        module="mod_item",
        extension="impl_item",
    ),
    "java": _roles(
        method="method_declaration constructor_declaration compact_constructor_declaration",
        class_="class_declaration record_declaration",
        interface="interface_declaration annotation_type_declaration",
        enum="enum_declaration",
    ),
    "c": _C,
    "cpp": _C,
    "c_sharp": _roles(
        function="local_function_statement",
        method="method_declaration constructor_declaration destructor_declaration operator_declaration"
        " property_declaration",
        class_="class_declaration record_declaration",
        struct="struct_declaration",
        interface="interface_declaration",
        enum="enum_declaration",
    ),
    "ruby": _roles(function="method", method="singleton_method", class_="class", module="module"),
    "php": _roles(
        function="function_definition",
        method="method_declaration",
        class_="class_declaration trait_declaration",
        interface="interface_declaration",
        enum="enum_declaration",
    ),
    "kotlin": _roles(
        function="function_declaration",
        method="secondary_constructor",
        class_="class_declaration object_declaration",
    ),
    "swift": _roles(
        function="function_declaration protocol_function_declaration",
        method="init_declaration deinit_declaration subscript_declaration computed_property",
        class_="class_declaration",
        interface="protocol_declaration",
    ),
    "bash": _roles(function="function_definition"),
}
# Where one type of node serves several kinds, the word in it that says which.
_KIND_WORDS: dict[str, _Role] = {
    "struct": "struct",
    "struct_type": "struct",
    "enum": "enum",
    "interface": "interface",
    "interface_type": "interface",
    "extension": "extension",
}
# A function with no name of its own takes one from the node around it, from this field.
_NAMED_BY = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
    "property_declaration": "name",
}
_UNNAMED = {
    "secondary_constructor": "constructor",
    "deinit_declaration": "deinit",
    "subscript_declaration": "subscript",
}
# These stand around a definition and belong to it, as its decorators do.
_WRAPPERS = frozenset({"decorated_definition", "export_statement", "template_declaration", *_NAMED_BY})
_DECLARATIONS = frozenset(
    {"lexical_declaration", "variable_declaration", "expression_statement", "type_declaration", "type_definition"}
)
_BODIES = frozenset(
    {"function_body", "class_body", "enum_class_body", "block", "accessor_list", "arrow_expression_clause"}
    | {"computed_property", "struct_type", "interface_type", "macro_rule", "do_block"}
)
# Code in a function that has none of these defines nothing, and need not be walked.
_DEFINING_WORDS = {
    "python": (b"def ", b"class "),
    "go": (b"type ",),
    "rust": (b"fn ", b"struct ", b"enum "),
    "ruby": (b"def ",),
}
_TEST_CALL = re.compile(rb"""[xf]?(?:RSpec\.)?(?:describe|context|it|test)(?:\.\w+)?[ (]\s*(['"`])(.{1,200}?)\1""")
_MAY_DEFINE = re.compile(rb"[({]|=>|\b(def|class|type)\b")
_TYPE_NAME = re.compile(r"(\w+)\s*(<.*|\[.*)?\)?$", re.DOTALL)


class Definition(NamedTuple):
    """A function, a class or the like. Lines count from 0."""

    name: str
    qualified: str  # With the names of those around it, as in `Cart.total`.
    kind: Kind
    lines: range  # All of it, with its decorators and the comment above it.
    line: int  # The one that has its name.
    depth: int  # How many definitions it stands in.


class Outline(NamedTuple):
    """A file's definitions in the order in which they begin. If it `has_errors`, some may be missing or cut short."""

    definitions: list[Definition]
    has_errors: bool

    def at(self, line: int) -> Definition | None:
        """The innermost definition that a line stands in."""
        return next((each for each in reversed(self.definitions) if line in each.lines), None)

    def named(self, name: str) -> list[Definition]:
        """Those with this qualified name, or else those whose qualified name ends in it."""
        exact = [each for each in self.definitions if each.qualified == name]
        return exact or [each for each in self.definitions if each.qualified.endswith("." + name)]


class Located(NamedTuple):
    """A definition in its tree. Offsets are in bytes."""

    definition: Definition
    node: "Node"
    start: int  # Before the node, if comments or attributes stand above it.
    signature: range


@cached(LRUCache(1024), key=content_key, lock=threading.Lock())
def outline_of(path: str, body: bytes) -> Outline | None:
    """The outline of a file. None if there is no grammar for it, or it is too large or too slow to parse."""
    parsed = parse(path, body)
    if parsed is None:
        return None
    return Outline([each.definition for each in locate(parsed)], parsed.tree.root_node.has_error)


def locate(parsed: Parsed) -> Iterator[Located]:
    """The definitions of a tree, in the order in which they begin."""
    roles = _DEFINITIONS[parsed.language]
    has_test_calls = roles is _JAVASCRIPT or parsed.language == "ruby"
    source, words = parsed.source, _DEFINING_WORDS.get(parsed.language)
    # Each with the qualified name of what it stands in, the role of that, and the depth.
    waiting: list[tuple[Node, str, _Role | None, int]] = [(parsed.tree.root_node, "", None, 0)]
    while waiting:
        node, scope, outer, depth = waiting.pop()
        role = roles.get(node.type)
        name = _name(parsed, node) if role else ""
        if has_test_calls and node.type in ("call_expression", "call"):
            role, name = "test", _test_name(parsed, node)
        if role and name:
            role = _exact_role(node, role, outer)
            name, owner = _with_owner(parsed, node, name)
            scope, outer = ".".join(filter(None, (scope, owner, name))), role
            if role != "extension":
                kind = "method" if owner and role == "function" else role
                yield _located(node, name, scope, kind, depth)
                depth += 1
                give_way()
        is_in_code = outer in ("function", "method")
        if (
            is_in_code
            and words
            and all(source.find(each, node.start_byte + bool(role), node.end_byte) < 0 for each in words)
        ):
            continue
        for child in reversed(node.named_children):
            # Most nodes lie within one line of a function, and what is defined there is not worth a name.
            start, end = child.start_byte, child.end_byte
            is_long = source.find(b"\n", start, end) >= 0
            may_define = not is_in_code and end - start < _LONGEST_LINE and _MAY_DEFINE.search(source, start, end)
            if (is_long or may_define or child.type in roles) and depth < _DEEPEST:
                waiting.append((child, scope, outer, depth))


def _name(parsed: Parsed, node: "Node") -> str:
    """Empty for what has none, such as a callback, and for what is only mentioned, such as `struct point p`."""
    if node.type in _UNNAMED:
        return _UNNAMED[node.type]
    outer = node.parent or node
    if node.type.endswith("_specifier") and node.child_by_field_name("body") is None:
        return ""
    if node.type == "mod_item" and node.child_by_field_name("body") is None:
        return ""
    if field := _NAMED_BY.get(outer.type):
        named = outer.child_by_field_name(field)
    elif node.type == "impl_item":
        named = node.child_by_field_name("type")
    elif node.type == "operator_declaration":
        return "operator " + _text(parsed, node.child_by_field_name("operator"))
    else:
        named = node.child_by_field_name("name") or _declared(outer if outer.type == "type_definition" else node)
    if named is None and outer.type == "export_statement":
        return "default"
    return _text(parsed, named).strip("'\"`")


def _declared(node: "Node") -> "Node | None":
    """The name inside a declarator of C or C++, such as `*(*name)(int)`."""
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("_declarator") and inner.named_children:
        inner = inner.child_by_field_name("declarator") or inner.named_children[-1]
    return inner


def _test_name(parsed: Parsed, call: "Node") -> str:
    found = _TEST_CALL.match(parsed.source, call.start_byte, call.end_byte)
    is_block = call.end_point.row > call.start_point.row
    return found[2].decode(errors="backslashreplace") if found and is_block else ""


def _text(parsed: Parsed, node: "Node | None") -> str:
    return " ".join(parsed.text(node).decode(errors="backslashreplace").split())[:_LONGEST_NAME] if node else ""


def _exact_role(node: "Node", role: _Role, outer: _Role | None) -> _Role:
    if role == "function" and outer not in (None, "function", "method", "test", "module"):
        return "method"
    if node.type in ("class_declaration", "type_spec"):
        return next((_KIND_WORDS[child.type] for child in node.children if child.type in _KIND_WORDS), role)
    return role


def _with_owner(parsed: Parsed, node: "Node", name: str) -> tuple[str, str]:
    """A name, and the type that it belongs to if that is written with it: `Cart::total`, or Go's receiver."""
    if node.type == "impl_item":
        found = _TYPE_NAME.search(name.partition("<")[0])
        return found[1] if found else name, ""
    if receiver := node.child_by_field_name("receiver") if parsed.language == "go" else None:
        found = _TYPE_NAME.search(_text(parsed, receiver))
        return name, found[1] if found else ""
    if parsed.language == "bash" or node.type in ("call_expression", "call"):
        return name, ""
    owner, _, name = name.replace("::", ".").replace(".prototype.", ".").rpartition(".")
    return name, "" if owner in ("this", "exports", "module", "module.exports") else owner


def _located(node: "Node", name: str, qualified: str, kind: Kind, depth: int) -> Located:
    body = node.child_by_field_name("body") or next((each for each in node.children if each.type in _BODIES), None)
    named = node.child_by_field_name("name") or _declared(node)
    whole = node
    while (outer := whole.parent) and (
        outer.type in _WRAPPERS or (outer.type in _DECLARATIONS and outer.named_child_count == 1)
    ):
        named = named or outer
        whole = outer
    first = signed = whole
    while (above := first.prev_named_sibling) and _belongs_above(above, first):
        first = above
        signed = signed if "comment" in above.type else above
    lines = range(first.start_point.row, _last_line(whole) + 1)
    definition = Definition(name, qualified, kind, lines, (named or node).start_point.row, depth)
    end = whole.end_byte if kind in ("function", "method") else signed.start_byte
    if body and kind != "test":
        head = body.prev_sibling
        while head and "comment" in head.type:
            head = head.prev_sibling
        end = head.end_byte if head else body.start_byte
    return Located(definition, whole, first.start_byte, range(signed.start_byte, end))


def _belongs_above(above: "Node", node: "Node") -> bool:
    """Whether it is an attribute of the node, or a comment on lines of its own right above it."""
    if "comment" not in above.type:
        return above.type in ("attribute_item", "decorator")
    return _last_line(above) + 1 == node.start_point.row and above.start_point.column == node.start_point.column


def _last_line(node: "Node") -> int:
    """A node may end with its line's ending, and so at the start of the next."""
    return node.end_point.row - (node.end_point.column == 0)
