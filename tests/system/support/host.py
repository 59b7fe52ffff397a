"""A machine of its own for a test: a real systemd as process 1 of new namespaces."""
import ctypes
import os
import secrets
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from .local import PATIENCE, wait_until
from .weir import children

SERVICES = "weir-mqttd.service", "weir-ruled.service", "weir-apid.service", "weir-sinkd@1.service"
UNIT_PATH = "/run/test/units:/etc/systemd/system:/usr/local/lib/systemd/system:/usr/lib/systemd/system"
API = "http://127.0.0.1:18083"

# There is no journal to write to, and LeakSanitizer needs ptrace, which the sandbox refuses.
TEST_SETTINGS = """[Service]
StandardOutput=append:/run/test/log
StandardError=inherit
Environment=ASAN_OPTIONS=detect_leaks=0
WatchdogSec=5s
TimeoutAbortSec=1s
LimitCORE=0
"""


def run(*command, check=True, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def join_network(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


class Host:
    def __init__(self, pid):
        self.pid = pid
        self.entry = "nsenter", "--target", str(pid), "--mount", "--pid", "--net"

    def run(self, *command, **options):
        return run(*self.entry, *command, **options)

    @contextmanager
    def network(self):
        """This thread, and those that it starts meanwhile, see the host's loopback."""
        with open("/proc/thread-self/ns/net") as own, open(f"/proc/{self.pid}/ns/net") as other:
            join_network(other)
            try:
                yield
            finally:
                join_network(own)

    def show(self, unit, name):
        return self.run("systemctl", "show", "--value", "--property", name, unit)

    def allow_anonymous(self):
        self.run("sed", "-i", "s/allow_anonymous = false/allow_anonymous = true/", "/etc/weir/weir.toml")

    def curl(self, path, *arguments):
        key = self.run("cat", "/var/lib/weir/api.key", check=False)
        return self.run("curl", "-fsS", "--noproxy", "*", "-H", f"Authorization: Bearer {key}", API + path,
                        *arguments, check=False)

    def wait_ready(self):
        wait_until(lambda: self.curl("/healthz") == "OK", "/healthz to answer OK")


def write_base_system(root):
    (root / "units/weir-.service.d").mkdir(parents=True)
    (root / "units/weir-.service.d/90-test.conf").write_text(TEST_SETTINGS)
    for name in "sysinit", "basic", "sockets", "shutdown", "multi-user":
        (root / f"units/{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (root / "etc").mkdir(exist_ok=True)
    (root / "etc/machine-id").write_text(secrets.token_hex(16) + "\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "log").touch()


def own_cgroup():
    mount = run("findmnt", "--noheadings", "--first-only", "--types", "cgroup2", "-o", "TARGET", check=False)
    path = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    if not mount or not os.access(mount + path, os.W_OK):
        pytest.skip("systemd needs a cgroup2 tree that it can write to")
    return Path(mount + path)


def remove_cgroup(cgroup):
    with suppress(OSError):
        for directory, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(directory)
    return not cgroup.exists()


def boot(root, cleanup):
    """The host sees `root` laid over this machine's files, and also as /run/test."""
    if os.geteuid() != 0:
        pytest.skip("only root can start systemd in namespaces")
    write_base_system(root)
    cgroup = own_cgroup() / f"weir-test-{secrets.token_hex(4)}"
    cgroup.mkdir()
    cleanup.callback(wait_until, lambda: remove_cgroup(cgroup), "the cgroup to empty")
    cleanup.callback(lambda: print((root / "log").read_text()))

    unshare = cleanup.enter_context(subprocess.Popen(
        ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, "unshare", "--pid", "--fork",
         "--kill-child", "--mount", "--mount-proc", "--net", "--uts", "--ipc", "--cgroup",
         Path(__file__).with_name("boot_systemd"), root],
        stdin=subprocess.DEVNULL, env=os.environ | {"SYSTEMD_UNIT_PATH": UNIT_PATH}))
    cleanup.callback(unshare.kill)
    host = Host(wait_until(lambda: children(unshare.pid), "process 1")[0])
    # Until it has become systemd, its namespace may still show the sockets of the real one.
    wait_until(lambda: Path(f"/proc/{host.pid}/comm").read_text() == "systemd\n", "systemd to start")
    wait_until(lambda: host.run("systemctl", "is-system-running", check=False) == "running", "the boot")
    return host
