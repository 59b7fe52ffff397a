"""The installed units, under a real systemd that runs as process 1 of its own namespaces."""
import json
import os
import secrets
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, wait_until
from support.weir import children

SERVICES = "weir-mqttd.service", "weir-ruled.service", "weir-apid.service", "weir-sinkd@1.service"
UNITS = "usr/local/lib/systemd/system"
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
    result = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def install(root):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)


@pytest.fixture
def root(tmp_path):
    install(tmp_path)
    return tmp_path


def write_base_system(root):
    (root / "units/weir-.service.d").mkdir(parents=True)
    (root / "units/weir-.service.d/90-test.conf").write_text(TEST_SETTINGS)
    for name in "sysinit", "basic", "sockets", "shutdown":
        (root / f"units/{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    for name in "ld.so.cache", "os-release":
        shutil.copy(f"/etc/{name}", root / "etc")
    (root / "etc/machine-id").write_text(secrets.token_hex(16) + "\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "log").touch()
    run("systemd-sysusers", f"--root={root}")


class Host:
    def __init__(self, pid):
        self.pid = pid

    def run(self, *command, **options):
        return run("nsenter", "--target", str(self.pid), "--mount", "--pid", "--net", *command, **options)

    def show(self, unit, name):
        return self.run("systemctl", "show", "--value", "--property", name, unit)

    def curl(self, path, *arguments):
        key = self.run("cat", "/var/lib/weir/api.key")
        return self.run("curl", "-fsS", "--noproxy", "*", "-H", f"Authorization: Bearer {key}", API + path,
                        *arguments, check=False)

    def wait_ready(self):
        wait_until(lambda: self.curl("/healthz") == "OK", "/healthz to answer OK")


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


@pytest.fixture
def host(root, cleanup):
    if os.geteuid() != 0:
        pytest.skip("only root can start systemd in namespaces")
    write_base_system(root)
    config = root / "etc/weir/weir.toml"
    config.write_text(config.read_text().replace("allow_anonymous = false", "allow_anonymous = true"))
    cgroup = own_cgroup() / f"weir-test-{secrets.token_hex(4)}"
    cgroup.mkdir()
    cleanup.callback(wait_until, lambda: remove_cgroup(cgroup), "the cgroup to empty")
    cleanup.callback(lambda: print((root / "log").read_text()))

    unshare = cleanup.enter_context(subprocess.Popen(
        ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, "unshare", "--pid", "--fork",
         "--kill-child", "--mount", "--mount-proc", "--net", "--uts", "--ipc", "--cgroup",
         Path(__file__).with_name("support") / "boot_systemd", root], stdin=subprocess.DEVNULL))
    cleanup.callback(unshare.kill)
    host = Host(wait_until(lambda: children(unshare.pid), "process 1")[0])
    # Until it has become systemd, its namespace may still show the sockets of the real one.
    wait_until(lambda: Path(f"/proc/{host.pid}/comm").read_text() == "systemd\n", "systemd to start")
    wait_until(lambda: host.run("systemctl", "is-system-running", check=False) == "running", "the boot")
    host.run("systemctl", "start", "weir.target")
    host.wait_ready()
    return host


def test_the_units_are_valid_and_each_has_an_exposure_under_2(root):
    for service in SERVICES:
        run("systemd-analyze", "security", "--offline=true", "--threshold=19", f"--root={root}", service)


def test_installing_again_keeps_the_operators_settings(root):
    (root / "etc/weir/weir.toml").write_text("# mine\n")
    install(root)
    assert (root / "etc/weir/weir.toml").read_text() == "# mine\n"


def test_rows_flow_through_the_sandboxed_daemons(host):
    host.run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", "weir.target", *SERVICES,
             env={**os.environ, "SYSTEMD_UNIT_PATH": f"/run/test/units:/{UNITS}"})
    for service in SERVICES:
        assert host.run("stat", "-c", "%U", f"/proc/{host.show(service, 'MainPID')}") == "weir"

    # The API itself is the target, since nothing else listens in this network namespace.
    headers = {"Authorization": f"Bearer {host.run('cat', '/var/lib/weir/api.key')}"}
    for path, body in [
        ("connectors", {"type": "http", "name": "api", "url": "http://localhost:18083", "headers": headers}),
        ("actions", {"type": "http", "name": "api", "connector": "api",
                     "parameters": {"path": "/api/v5/rules"}}),
        ("rules", {"sql": "SELECT * FROM \"in\" WHERE regex_match(id, '^m.de$')", "actions": ["http:api"]}),
    ]:
        assert host.curl(f"/api/v5/{path}", "--json", json.dumps(body))
    row = json.dumps({"id": "made", "sql": 'SELECT * FROM "x"'})
    host.run("mosquitto_pub", "-t", "in", "-q", "1", "-m", row)
    wait_until(lambda: host.curl("/api/v5/rules/made"), "the row to reach its target")

    host.run("systemctl", "start", "weir-sinkd@2")
    host.run("systemctl", "stop", "weir.target")
    for service in *SERVICES, "weir-sinkd@2.service":
        wait_until(lambda: host.show(service, "ActiveState") == "inactive", f"{service} to stop cleanly")


def test_the_mqtt_port_stays_open_while_mqttd_is_stopped(host):
    host.run("systemctl", "stop", "weir-mqttd.service")
    host.run("mosquitto_pub", "-t", "in", "-q", "1", "-m", "waited")
    host.wait_ready()


def test_a_reload_ends_no_daemon(host):
    pids = [host.show(service, "MainPID") for service in SERVICES]
    host.run("systemctl", "reload", *SERVICES)
    host.run("mosquitto_pub", "-t", "in", "-q", "1", "-m", "still there")
    host.wait_ready()
    assert [host.show(service, "MainPID") for service in SERVICES] == pids


def test_a_killed_daemon_and_a_frozen_one_are_restarted_and_no_other(host):
    for service, number in ("weir-sinkd@1.service", signal.SIGKILL), ("weir-ruled.service", signal.SIGSTOP):
        host.run("systemctl", "kill", f"--signal={number.name}", service)
        wait_until(lambda: host.show(service, "NRestarts") == "1", f"{service} to be restarted")
    host.wait_ready()
    assert [host.show(service, "NRestarts") for service in SERVICES] == ["0", "1", "0", "1"]
