from diffwalker.history.changeset import net
from diffwalker.review.file_tree import FileTree, Outline
from tests.support.changes import Story, version


def test_the_tree_joins_lone_folders_and_dots_closed_ones_that_hold_changes():
    story, tree = Story(), FileTree()
    story.write("src/deep/a.py", "1")
    story.write("top.py", "1")
    tree.show(Outline(net(story.changes)))
    assert [(node.name, node.depth) for node in tree] == [("src/deep/", 0), ("a.py", 1), ("top.py", 0)]
    assert tree.current.name == "a.py"
    tree.show(Outline(net(story.changes), {"doc/b.md": version("b"), "src/c.py": version("c")}))
    assert [(node.name, node.holds_changes) for node in tree] == [("doc/", False), ("src/", True), ("top.py", False)]
    assert tree.select("src/deep/a.py")
    tree.toggle()
    assert (tree.current.name, tree.current.is_open) == ("deep/", False)


def test_the_order_of_files_is_the_trees_and_a_scrolled_row_knows_its_folder():
    story, tree = Story(), FileTree()
    for path in ("a.py", "src/z.py", "src/a/b.py", "src-2/c.py", "src/a.py"):
        story.write(path, path)
    tree.show(Outline(net(story.changes)))
    assert [node.path for node in tree if node.delta] == [delta.path for delta in tree.outline.in_order]
    assert tree.select("src/z.py") and tree[tree.folder_above(tree.selected)].path == "src/"
