"""Fixtures for tests of the real daemons. The classes behind them are in support/."""
from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("support")

from support import HttpTarget, Redis, Weir  # noqa: E402
from support.flows import Flows  # noqa: E402
from support.importing import Folder  # noqa: E402
from support.listeners import Listeners  # noqa: E402
from support.mosquitto import Mosquitto  # noqa: E402
from support.pki import Pki  # noqa: E402
from support.streams import Streams  # noqa: E402

INSTANCES = pytest.StashKey[list]()


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_weir(request, cleanup):
    """Makes a Weir that is not started yet. A crash or a sanitizer's report in it fails the test."""
    def make(settings=None, **options):
        weir = cleanup.enter_context(closing(Weir(settings, **options)))
        request.node.stash.setdefault(INSTANCES, []).append(weir)
        return weir
    return make


@pytest.fixture
def start_weir(make_weir):
    """start_weir({"sinkd.workers": 2}, env={...}) gives a Weir that is ready."""
    return lambda settings=None, **options: make_weir(settings, **options).start()


@pytest.fixture
def weir(start_weir):
    return start_weir()


@pytest.fixture
def streams(weir):
    return Streams(weir)


@pytest.fixture
def flows(start_weir):
    """Its calls may reach the tests' own servers."""
    return Flows(start_weir({"flows.allow_private": ["127.0.0.0/8"]}))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def broker(start_weir):
    """mqttd by itself."""
    return start_weir(only=["mqttd"])


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    pki = Pki(tmp_path_factory.mktemp("pki"))
    pki.issue_server("server")
    pki.issue_server("renewed")
    pki.issue("named", "-addext", "subjectAltName=DNS:hooks.test")
    pki.issue("device")
    pki.issue("client", password="unlock")
    pki.issue("stranger", signed=False)
    pki.issue_expired_authority()
    return pki


@pytest.fixture
def make_listeners(make_weir, pki, cleanup):
    """Makes mqttd with all its listeners; with only=None, all of Weir. Other keywords set each listener."""
    def make(settings=None, only=["mqttd"], **each):
        listeners = Listeners(make_weir(only=only), pki, cleanup, **each)
        listeners.weir.configure(settings or {})
        return listeners
    return make


@pytest.fixture
def start_listeners(make_listeners):
    return lambda settings=None, **options: make_listeners(settings, **options).start()


@pytest.fixture
def listeners(start_listeners):
    return start_listeners()


@pytest.fixture
def start_target(cleanup):
    return lambda **options: cleanup.enter_context(closing(HttpTarget(**options))).start()


@pytest.fixture
def target(start_target):
    return start_target()


@pytest.fixture
def start_redis(cleanup):
    """start_redis("--maxmemory", "1mb", password="secret") passes the arguments to redis-server."""
    return lambda *arguments, **options: cleanup.enter_context(closing(Redis(*arguments, **options))).start()


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def start_mosquitto(cleanup):
    return lambda *lines, **options: cleanup.enter_context(closing(Mosquitto(*lines, **options))).start()


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed:
        for weir in item.stash.get(INSTANCES, []):
            report.sections.append((f"log of {weir.dir}", weir.log[-20_000:]))
