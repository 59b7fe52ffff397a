"""A module's tests share its servers, which are slow to start, so they run in one process."""
from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("conformance")


@pytest.fixture(scope="module")
def start_server():
    """start_server(Postgres(pki)) gives it running, until the module ends."""
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(closing(server)).start()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "start_server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
