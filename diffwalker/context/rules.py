"""How a checkout's saved context changes with its branch, the operator's choices and TWS's answers. No I/O."""

from typing import NamedTuple

from diffwalker.context.records import Anchor, Association, Choice, TwsAnswer, TwsFailure

_NOT_ASKED = "TWS has not been asked about this branch yet."


class Saved(NamedTuple):
    """A checkout's context as the registry keeps it. `choice` is None until the operator makes one.

    Surveys are numbered as they start, across processes: `started` is the latest number, `applied` the latest whose
    answer was taken. `surveyed` says that there was one on this branch.
    """

    branch: str | None
    revision: int = 0
    choice: Choice | None = None
    association: Association = Association(detail=_NOT_ASKED)
    anchor: Anchor | None = None
    surveyed: bool = False
    started: int = 0
    applied: int = 0


def on_branch(saved: Saved, branch: str | None) -> Saved:
    """The saved context once `branch` is checked out. A change of branch drops the node and keeps the choice."""
    if branch == saved.branch:
        return saved
    last = saved.association
    if saved.choice is None or saved.choice.mode == "auto":
        kept = Association("degraded" if last.state == "degraded" else "unassociated", last.workspace)
        kept = kept._replace(detail=_NOT_ASKED)
    else:
        kept = last._replace(state="confirmed" if last.state == "ambiguous" else last.state, node=None, candidates=())
    return saved._replace(branch=branch, revision=saved.revision + 1, association=kept, surveyed=False)


def is_same_checkout(one: Anchor | None, other: Anchor) -> bool:
    return one is not None and one.place == other.place and bool(one.markers.items() & other.markers.items())


def after_survey(
    saved: Saved, answer: TwsAnswer | TwsFailure, choice: Choice | None, moved_from: Saved | None
) -> Saved:
    """Take in an answer, with the `choice` just made, if any, and the record that this checkout had before a move."""
    anchor = answer.anchor if isinstance(answer, TwsAnswer) else None
    standing = Saved(saved.branch) if _was_replaced(saved.anchor, anchor) else saved
    if standing.choice is None and moved_from is not None:
        standing = on_branch(moved_from, saved.branch)
    choice = choice or standing.choice
    last = standing.association
    if choice is not None and choice != (standing.choice or Choice()):
        last = _still_known(last, choice)
    updated = saved._replace(
        choice=choice,
        association=_associate(choice or Choice(), answer, last),
        anchor=anchor or saved.anchor,
        surveyed=True,
    )
    if _revised_fields(updated) == _revised_fields(saved):
        return updated
    return updated._replace(revision=max(saved.revision, standing.revision) + 1)


def _was_replaced(known: Anchor | None, found: Anchor | None) -> bool:
    """Whether another workspace now stands at this path. A marker that is merely absent proves nothing."""
    if known is None or found is None:
        return False
    return bool(known.markers.keys() & found.markers.keys()) and not known.markers.items() & found.markers.items()


def _still_known(last: Association, choice: Choice) -> Association:
    """What remains true of an association under a new choice, to fall back on if TWS fails."""
    if last.node is not None and choice.feature in (None, last.feature):
        return last
    return Association(workspace=last.workspace, feature=choice.feature)


def _associate(choice: Choice, answer: TwsAnswer | TwsFailure, last: Association) -> Association:
    if choice.mode == "clear":
        return Association("cleared")
    if isinstance(answer, TwsFailure):
        return last._replace(state="degraded", detail=answer.reason)
    chosen = choice.feature
    last = last._replace(workspace=answer.workspace)
    if chosen is not None and chosen not in answer.features:
        gone = f"The chosen feature `{chosen}` no longer exists."
        return last._replace(state="degraded", node=None, candidates=(), detail=gone)
    nodes = tuple(node for node in answer.nodes if chosen in (None, node.feature))
    doubts = {feature: reason for feature, reason in answer.doubts.items() if chosen in (None, feature)}
    found = Association("confirmed", answer.workspace, chosen, None, (), answer.at, " ".join(doubts.values()) or None)
    if len(nodes) > 1:
        return found._replace(state="ambiguous", candidates=nodes)
    if nodes and nodes[0].feature not in doubts:
        return found._replace(feature=nodes[0].feature, node=nodes[0].name)
    if doubts:
        if last.feature is not None and last.feature not in doubts:
            last = Association(workspace=answer.workspace)  # Its feature gave a full answer, and no longer matches.
        return last._replace(state="degraded", detail=found.detail)
    return found if chosen is not None else found._replace(state="unassociated")


def _revised_fields(saved: Saved) -> tuple[Choice, str | None, str | None]:
    """What a revision stands for, besides the branch. A failed refresh changes none of it."""
    return saved.choice or Choice(), saved.association.feature, saved.association.node
