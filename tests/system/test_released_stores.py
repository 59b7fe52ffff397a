"""Data that any release has stored opens whole in this one.

tests/cases/stores/ has a folder of SQL dumps for each set of released formats. After adding a migration,
run this file with WEIR_SAVE_STORES=RELEASE to add one. Never change a folder that a release has shipped with.
"""
import os
import sqlite3
from contextlib import closing

import pytest

from support import ROOT, republish, wait_until
from test_outbox import forward, numbers, send, settled

STORES = "mqttd", "ruled", "apid"
RELEASES = ROOT / "tests/cases/stores"


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        version, = db.execute("PRAGMA user_version").fetchone()
        return "\n".join([f"PRAGMA user_version = {version};", *db.iterdump(), ""])


def layout(script):
    return sorted(line for line in script.splitlines() if line.startswith(("PRAGMA", "CREATE")))


def fill(weir, target):
    """Something in every place where Weir keeps things."""
    weir.api.post("/api/v1/auth/users", {"username": "device", "password": "kept secret"})
    weir.api.add_rule('SELECT sum(n) AS total FROM "sum" GROUP BY COUNTWINDOW(3)', republish("total"))
    action = forward(weir, target)
    target.status = 400
    send(weir, [1])
    settled(weir, action, failed=1)
    target.stop()
    send(weir, [10, 20], "sum")
    send(weir, [2, 3])
    settled(weir, action, matched=3)
    absent = weir.mqtt("absent", clean=False)
    absent.subscribe("mail", qos=1)
    absent.disconnect()
    weir.mqtt().publish("mail", "queued", qos=1)
    weir.mqtt().publish("state", "retained", qos=1, retain=True)
    assert weir.api.get("dead_letters")["data"]  # which waits for a checkpoint
    weir.freeze("ruled")
    send(weir, [4])
    weir.crash()


def check(weir, target):
    weir.api.put("connectors/hook", {"url": target.url})
    assert weir.api.post("dead_letters/replay", {})["count"] == 1
    wait_until(lambda: set(numbers(target.accepted)) == {1, 2, 3, 4})
    assert weir.mqtt("absent", clean=False).receive().payload == b"queued"
    client = weir.mqtt(username="device", password="kept secret")
    client.subscribe("state", "total")
    assert client.receive().payload == b"retained"
    send(weir, [30], "sum")
    assert client.receive().json == {"total": 60}
    assert not [each for each in weir.api.get("alarms")["data"] if each["name"].startswith("store")]


def test_the_present_formats_have_their_folder(weir, target):
    fill(weir, target)
    dumps = {store: dump(weir.data_dir / f"{store}.db") for store in STORES}
    if release := os.environ.get("WEIR_SAVE_STORES"):
        (RELEASES / release).mkdir(parents=True, exist_ok=True)
        for store, script in dumps.items():
            (RELEASES / release / f"{store}.sql").write_text(script)

    saved = [{store: layout((folder / f"{store}.sql").read_text()) for store in STORES}
             for folder in RELEASES.iterdir()]
    assert {store: layout(script) for store, script in dumps.items()} in saved


@pytest.mark.parametrize("release", sorted(folder.name for folder in RELEASES.glob("*")))
def test_a_releases_stores_open_whole(make_weir, target, release):
    weir = make_weir()
    weir.data_dir.mkdir()
    for store in STORES:
        with closing(sqlite3.connect(weir.data_dir / f"{store}.db")) as db:
            db.executescript((RELEASES / release / f"{store}.sql").read_text())
    check(weir.start(), target)
