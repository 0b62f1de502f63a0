"""Where the recording tests run, and for how long.

A test that starts a recorder runs twice, on Linux's events and on imitated macOS, unless it has one of these marks.
"""

import os
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify and /proc")
macos_only = pytest.mark.usefixtures("system")

# Read on import, before the environment is sealed.
EFFORT = int(os.environ.get("DIFFWALKER_TEST_EFFORT", 1))
