"""The tools that run under pytest get the same throwaway home and workspaces as the tests."""

pytest_plugins = ["tests.conftest"]
