"""weir backup and weir restore."""
import itertools
import json
import os
import subprocess
import threading

import pytest
from support.api import republish
from support.cli import Cli
from support.local import PATIENCE, wait_until
from support.weir import WEIR


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_nothing_acknowledged_before_a_backup_is_missing_after_its_restore(start_weir, make_weir):
    """Each message goes from mqttd to ruled and back, while ballast makes ruled's copy take a while."""
    weir = start_weir({"session.max_offline_queue": 0})
    cli, acknowledged, stop = Cli(weir), [], threading.Event()
    weir.api.add_rule('SELECT n FROM "in"', republish("out", qos=1))
    weir.api.add_rule('SELECT * FROM "ballast"', weir.api.add_http_action("down", "http://127.0.0.1:1"))
    keeper = weir.mqtt("keeper", clean=False)
    keeper.subscribe("out", qos=1)
    keeper.close()
    client = weir.mqtt()
    for _ in range(40):
        client.publish("ballast", json.dumps({"text": "x" * 200_000}), qos=1)

    def publish():
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            client.publish("in", json.dumps({"n": n}), qos=1)
            acknowledged.append(n)

    publisher = threading.Thread(target=publish)
    publisher.start()
    try:
        wait_until(lambda: len(acknowledged) > 50, "some messages")
        missing = set(acknowledged)
        cli("backup", "weir.tar")
    finally:
        stop.set()
        publisher.join()
    assert not list(weir.data_dir.glob("*.backup")) and not list(weir.dir.glob("weir.tar.*"))

    other = make_weir()
    Cli(other)("restore", weir.dir / "weir.tar")
    keeper = other.start().mqtt("keeper", clean=False)
    while missing:
        missing.discard(json.loads(keeper.receive().payload)["n"])
    wait_until(lambda: other.api.action_metrics("http:down")["queuing"] == 40, "the ballast")


def test_a_message_that_reaches_ruleds_store_between_the_two_copies_is_in_the_backup(weir, make_weir):
    weir.api.add_rule('SELECT * FROM "in"', weir.api.add_http_action("down", "http://127.0.0.1:1"))
    client = weir.mqtt()
    weir.freeze("ruled")
    client.publish("in", '{"text": "in between"}', qos=1)
    with subprocess.Popen([WEIR, "backup", weir.dir / "weir.tar"], env=Cli(weir).environment()) as backup:
        try:
            wait_until(lambda: weir.api.get("backup")["state"] == "copying", "the backup to begin")
            weir.api.get("clients")  # mqttd has answered for the backup too, so ruled has been asked
            weir.freeze("apid")
            weir.thaw("ruled")
            wait_until(lambda: b"in between" in (weir.data_dir / "ruled.db-wal").read_bytes(), "a checkpoint")
            for _ in range(20):  # commits, with which mqttd would forget what ruled has confirmed
                client.publish("kept", "x", qos=1, retain=True)
        finally:
            weir.thaw()
        assert backup.wait(PATIENCE) == 0

    other = make_weir()
    Cli(other)("restore", weir.dir / "weir.tar")
    other.start()
    wait_until(lambda: other.api.action_metrics("http:down")["queuing"] == 1, "the row")


def test_a_restore_that_is_refused_changes_nothing_and_one_that_is_not_keeps_owners_and_modes(start_weir):
    weir = start_weir(env={"WEIR_API_KEY": None})
    cli, archive = Cli(weir), weir.dir / "weir.tar"
    owner = 65534 if os.geteuid() == 0 else os.geteuid()
    (weir.data_dir / "api.key").chmod(0o640)
    os.chown(weir.data_dir / "api.key", owner, -1)
    cli("create", "rule", "id=before", 'sql=SELECT * FROM "t"')
    cli("backup", archive)
    cli("create", "rule", "id=after", 'sql=SELECT * FROM "t"')
    assert archive.stat().st_mode & 0o777 == 0o600
    assert "name a file" in cli.refusal("backup", "-", status=2)
    assert "exists" in cli.refusal("backup", archive)
    assert "stop Weir" in cli.refusal("restore", archive)
    weir.crash()

    whole, before = archive.read_bytes(), contents(weir.data_dir)
    for bad in [b"", b"no archive" * 99, whole[:len(whole) // 2], whole.replace(b"before", b"BEFORE"),
                whole.replace(b'"mode":416', b'"mode":438')]:
        (weir.dir / "bad.tar").write_bytes(bad)
        assert "was not restored" in cli.refusal("restore", "bad.tar")
        assert contents(weir.data_dir) == before

    cli("restore", archive)
    key = (weir.data_dir / "api.key").stat()
    assert (key.st_uid, key.st_mode & 0o777) == (owner, 0o640)
    (weir.data_dir / "restore.unfinished").touch()  # as if it had been cut short
    cli("restore", archive)
    for name in "apid.db", "mqttd.db", "ruled.db":
        assert (weir.data_dir / f"{name}.before-restore").read_bytes() == before[name]
    weir.start()
    assert [rule["id"] for rule in cli.json("list", "rules")] == ["before"]


@pytest.mark.parametrize("daemon", ["mqttd", "ruled"])
def test_no_backup_is_written_while_a_store_cannot_be_copied(weir, daemon):
    with weir.down(daemon):
        assert daemon in Cli(weir).refusal("backup", "weir.tar")
    assert not list(weir.dir.glob("weir.tar*"))


def test_no_daemon_starts_on_a_restore_that_was_cut_short(make_weir):
    weir = make_weir()
    weir.data_dir.mkdir()
    (weir.data_dir / "restore.unfinished").touch()
    assert "weir restore again" in Cli(weir).refusal("run")
