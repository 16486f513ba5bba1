"""Decides which live tests run where, and prints the figures that they measured."""

import signal
import threading
from collections.abc import Generator
from typing import Any

import harness
import pytest


def pytest_configure() -> None:
    """Targets run in sessions of their own, so a run that is cut short must unwind to kill them."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Slow tests run only when asked for with -m; whole-machine tests only in a guest."""
    slow = {"matrix", "stress"}
    left_out = [
        item
        for item in items
        if not config.getoption("markexpr") and slow & {mark.name for mark in item.iter_markers()}
    ]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    for item in items:
        if item.get_closest_marker("guest_only") and not harness.IN_GUEST:
            item.add_marker(pytest.mark.skip(reason="needs a machine of its own: `make vmtest`"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Figures travel in the report, which reaches the terminal from parallel workers too."""
    item.user_properties.extend(harness.take_figures())
    yield


def pytest_terminal_summary(terminalreporter: Any) -> None:
    figures = [
        figure
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, [])
        for figure in report.user_properties
    ]
    if figures:
        terminalreporter.section("measured")
    for name, value in figures:
        terminalreporter.line(f"{name}: {value}")
