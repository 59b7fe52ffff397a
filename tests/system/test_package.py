"""The Debian packages on a host of their own, and what the Containerfile makes of them."""
import json
import re
import signal
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import PATIENCE, ROOT, HttpTarget, republish, wait_until
from support.api import Api
from support.host import SERVICES, boot, run
from support.ledger import Ledger
from support.mqtt import Client
from support.weir import children

pytestmark = pytest.mark.package
MQTT_PORT, API_PORT = 1883, 18083


@pytest.fixture
def packages():
    return ROOT / "build-package" / run("dpkg", "--print-architecture")


@pytest.fixture
def host(tmp_path, cleanup, packages):
    """With the base package installed, and the others at hand."""
    run("cp", "-r", packages, tmp_path / "packages")
    host = boot(tmp_path, cleanup)
    cleanup.enter_context(host.network())
    install(host, "weir")
    host.wait_ready()
    host.api = Api(API_PORT, host.run("cat", "/var/lib/weir/api.key"))
    return host


def install(host, name):
    host.run("sh", "-c", f"dpkg --install /run/test/packages/{name}_*.deb")


def open_to_all(host):
    host.allow_anonymous()
    host.run("systemctl", "restart", "weir.target")
    host.wait_ready()


def test_lintian_finds_no_error(packages):
    run("lintian", "--fail-on", "error", *packages.glob("*.deb"))


def test_the_base_package_needs_no_database_library(packages):
    needs = run("dpkg-deb", "--field", *packages.glob("weir_*.deb"), "Depends")
    assert "libzmq" in needs
    assert not re.search("libpq|mariadb|kafka|rabbitmq|mongo|nng|sybdb|odbc", needs)


def test_an_installed_weir_runs_safely_and_a_driver_joins_without_a_restart(host):
    assert host.run("systemctl", "is-enabled", "weir.target") == "enabled"
    assert host.run("stat", "-c", "%U %a", "/var/lib/weir/api.key") == "weir 600"
    with closing(Client(MQTT_PORT)) as stranger:
        assert stranger.connect().reason == 5

    def reason():
        return host.api.call("POST", "connectors_probe", {
            "type": "rabbitmq", "name": "bus", "server": "127.0.0.1", "username": "a", "password": "b"}).text
    assert "install weir-driver-rabbitmq" in reason()
    install(host, "weir-driver-rabbitmq")
    assert "refused" in reason()


def test_a_rule_made_with_the_command_works_and_survives_a_restore(host, cleanup):
    """As the manual has it: no option says where the settings, the API or the key are."""
    host.run("weir", "create", "user", "user_id=pump", "password@=-", input="a long password")
    host.run("weir", "create", "rule", "id=hot", 'sql=SELECT t FROM "plant/#" WHERE t > 30',
             f"actions:={json.dumps([republish('alerts')])}")
    host.run("weir", "backup", "/run/test/weir.tar")
    host.run("weir", "delete", "rule", "hot")
    host.run("systemctl", "stop", "weir.target", "weir-*")
    host.run("weir", "restore", "/run/test/weir.tar")
    host.run("systemctl", "start", "weir.target")
    host.wait_ready()

    client = cleanup.enter_context(closing(Client(MQTT_PORT)))
    client.connect(username="pump", password="a long password")
    client.subscribe("alerts")
    client.publish_all("plant/1", [{"t": 29}, {"t": 31}], qos=1)
    assert client.receive().json == {"t": 31}
    assert "hot" in host.run("weir", "list", "rules")


def test_an_upgrade_under_load_loses_nothing(host, cleanup):
    open_to_all(host)
    target = cleanup.enter_context(closing(HttpTarget())).start()
    ledger = cleanup.enter_context(closing(
        Ledger(SimpleNamespace(api=host.api, mqtt_port=MQTT_PORT), target, seed=1)))
    ledger.start_publishing()
    host.run("systemctl", "enable", "--now", "weir-sinkd@2")
    ledger.wait_for_progress()

    services = *SERVICES, "weir-sinkd@2.service"
    before = {host.show(service, "MainPID") for service in services}
    install(host, "weir")
    host.wait_ready()
    wait_until(lambda: len(host.api.get("workers")) == 2, "both workers")
    assert not before & {host.show(service, "MainPID") for service in services}
    ledger.wait_for_progress()
    ledger.settle()


def test_restarting_any_daemon_but_mqttd_drops_no_client(host, cleanup):
    open_to_all(host)
    host.api.add_rule('SELECT n FROM "in"', republish("out"))
    client = cleanup.enter_context(closing(Client(MQTT_PORT)))
    client.connect()
    client.subscribe("out")
    for n, service in enumerate(SERVICES[1:]):
        host.run("systemctl", "restart", service)
        client.publish("in", {"n": n}, qos=1)
        wait_until(lambda: client.receive().json == {"n": n})


def test_purging_stops_weir_and_keeps_the_data(host):
    rule = host.api.add_rule('SELECT * FROM "in"')
    host.run("dpkg", "--purge", "weir")
    wait_until(lambda: not host.run("pgrep", "--uid", "weir", check=False), "the daemons to stop")
    install(host, "weir")
    host.wait_ready()
    assert host.api.get(f"rules/{rule}")


def instruction(name):
    return re.search(rf"^{name} (.*)", (ROOT / "Containerfile").read_text(), re.M)[1]


def test_the_containers_command_is_a_good_process_1(host, cleanup, tmp_path):
    """As compose.yaml runs it: unprivileged, with only its volume and /tmp to write to."""
    host.api.post("rules", {"id": "kept-in-git", "sql": 'SELECT * FROM "in"'})
    exported = host.run("weir", "export")
    host.run("systemctl", "stop", "weir.target", *SERVICES, "weir-mqttd.socket")
    host.run("sh", "-c", 'cat >/etc/weir/objects.json; rm -r "$0"/*', instruction("VOLUME"), input=exported)

    user = ["setpriv", "--reuid", instruction("USER"), "--regid", instruction("USER"), "--clear-groups",
            "env", "-i", "PATH=/usr/bin", *instruction("ENV").split(), f"WEIR_API_KEY={host.api.key}",
            "WEIR_SINKD_WORKERS=2"]
    health = [*host.entry, *user, *json.loads(instruction("HEALTHCHECK").partition("CMD")[2])]
    confine = ('mount --bind "$0" "$0"; for each in /usr /etc /var; do mount -o remount,bind,ro $each; done; '
               'exec "$@"')
    assert subprocess.run(health).returncode == 1
    container = cleanup.enter_context(subprocess.Popen(
        [*host.entry, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", confine,
         instruction("VOLUME"), *user, *json.loads(instruction("ENTRYPOINT")),
         "--apply", "/etc/weir/objects.json"]))
    cleanup.callback(host.run, "pkill", "-KILL", "--uid", "weir", check=False)
    wait_until(lambda: subprocess.run(health).returncode == 0, "the health check to pass")
    wait_until(lambda: host.api.call("GET", "rules/kept-in-git").status == 200, "the file to be applied")
    wait_until(lambda: len(host.api.get("workers")) == 2, "both workers")

    first, = children(*children(container.pid))
    assert run("grep", "NSpid", f"/proc/{first}/status").split()[-1] == "1"
    run("kill", f"-{signal.SIGTERM.value}", str(first))
    assert container.wait(PATIENCE) == 0
