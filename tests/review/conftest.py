import pytest

from tests.review.headless import HeadlessReview


@pytest.fixture
def start_review(repo):
    started = []

    def start(*arguments, **settings):
        started.append(HeadlessReview(repo, *arguments, **settings))
        return started[-1]

    yield start
    for review in reversed(started):
        review.stop()


@pytest.fixture
def review(start_review):
    return start_review()
