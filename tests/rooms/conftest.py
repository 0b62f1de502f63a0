"""Talking Stick in its old release, its new one, or each in turn."""

import pytest

from tests.support.stick import NEW, OLD, Stick


@pytest.fixture(params=[OLD, NEW])
def stick(request, tmp_path, monkeypatch):
    return Stick(tmp_path, monkeypatch, request.param)


@pytest.fixture
def old_stick(tmp_path, monkeypatch):
    return Stick(tmp_path, monkeypatch, OLD)


@pytest.fixture
def new_stick(tmp_path, monkeypatch):
    return Stick(tmp_path, monkeypatch, NEW)
