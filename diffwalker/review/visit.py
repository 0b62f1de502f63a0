"""Going from the board into a workspace's review, and keeping the place there for the next time."""

from pathlib import Path
from typing import NamedTuple

from diffwalker.history.filters import Filter
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import Layout
from diffwalker.review.state import Bookmark, ReviewState


class Visit(NamedTuple):
    """A workspace to review: at a change, or else where it was left. `then` names an action to run there."""

    workspace: Path
    seq: int | None = None
    then: str | None = None


class Place(NamedTuple):
    """How a review was left."""

    bookmark: Bookmark
    was_following: bool
    filter: Filter
    layout: Layout
    wrap: bool
    zoomed: bool


def place_of(state: ReviewState) -> Place:
    return Place(state.bookmark(), state.modes.mode == "follow", state.filter, state.layout, state.wrap, state.zoomed)


async def return_to_place(review: ReviewController, place: Place) -> None:
    state = review.state
    state.layout, state.wrap, state.zoomed = place.layout, place.wrap, place.zoomed
    if place.filter:
        await review.set_filter(place.filter)
    if place.was_following:
        await review.set_scope(place.bookmark.scope)
        await review.go_live()
    else:
        await review.return_to(place.bookmark)


async def arrive(review: ReviewController, visit: Visit) -> None:
    if visit.seq:
        await review.go_to_change(visit.seq)
    if visit.then:
        await review.run(visit.then)
