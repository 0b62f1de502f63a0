"""Marks for what only Linux can tell us."""

import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify and /proc")
