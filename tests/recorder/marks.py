"""Where the recording tests run, and for how long."""

import os
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify and /proc")

# Read on import, before the environment is sealed.
EFFORT = int(os.environ.get("DIFFWALKER_TEST_EFFORT", 1))
