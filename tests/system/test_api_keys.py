"""API keys, and what each role may do."""
import base64
import re
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

from support import wait_until
from support.api import Api
from support.contract import contract_of

NOT_FOR_VIEWERS = "/api_key|/hooks/|/configuration|/backup"


def all_routes(weir):
    return [(method, re.sub(r"\{\w+\}", "x", path)) for method, path in contract_of(weir.api_port).operations]


def new_key(weir, name, **fields):
    """A client that has a new key."""
    return Api(weir.api_port, weir.api.post("api_key", {"name": name, **fields}, status=200)["api_secret"])


def status_of(api):
    return api.call("GET", "rules").status


def test_each_role_reaches_its_own_routes_and_no_other(weir):
    roles = {
        "administrator": lambda method, path: True,
        "viewer": lambda method, path: method == "GET" and not re.search(NOT_FOR_VIEWERS, path),
        "publisher": lambda method, path: path.startswith("/api/v5/publish") or "/hooks/" in path,
    }
    callers = [(role, new_key(weir, role, role=role), may, 403) for role, may in roles.items()]
    callers.append(("stranger", Api(weir.api_port, "0" * 48), lambda method, path: False, 401))
    for method, path in all_routes(weir):
        for role, api, may, refusal in callers:
            status = api.call(method, path).status
            if may(method, path) or path in ("/healthz", "/status", "/api/openapi.json"):
                assert status not in (401, 403), (role, method, path)
            else:
                assert status == refusal, (role, method, path)


def test_the_secret_is_shown_once_and_works_in_every_form_after_a_crash(weir):
    made, other = (weir.api.post("api_key", {"name": name, "desc": "CI"}) for name in ("a/b", "other"))
    key, secret = made["api_key"], made.pop("api_secret")
    assert (made["role"], made["enable"], made["expired"]) == ("administrator", True, False)
    weir.crash()
    weir.start()
    assert weir.api.get("api_key/a%2Fb") == weir.api.get("api_key")[0] == made
    assert secret not in weir.log
    assert not any(secret.encode() in file.read_bytes() for file in weir.data_dir.glob("*.db*"))

    def status(header):
        return weir.api.call("GET", "rules", headers={"Authorization": header}).status

    def basic(pair):
        return "Basic " + base64.b64encode(pair.encode()).decode()
    for good in f"Bearer {secret}", f"Bearer {key}:{secret}", basic(f"{key}:{secret}"):
        assert status(good) == 200
    for bad in key, f"{key}:", f":{secret}", f"{key}:{secret[:-1]}", f"{other['api_key']}:{secret}":
        assert status(f"Bearer {bad}") == status(basic(bad)) == 401


def test_a_change_holds_from_the_next_request(weir):
    api = new_key(weir, "k", role="viewer")
    past, future = "2020-01-01T02:00:00.5+02:00", "2999-01-01T00:00:00Z"
    for change, status in [({"enable": False}, 401), ({"desc": "kept off", "enable": None}, 401),
                           ({"enable": True}, 200), ({"expired_at": past}, 401),
                           ({"expired_at": future}, 200), ({"role": "publisher"}, 403),
                           ({"role": "viewer", "expired_at": "infinity"}, 200)]:
        shown = weir.api.put("api_key/k", change)
        assert status_of(api) == status, change
        assert "api_secret" not in shown
        assert shown["expired"] == (shown["expired_at"] == "2020-01-01T00:00:00.000Z") == (
            past in change.values())
    weir.api.put("api_key/k", weir.api.get("api_key/k"))
    assert status_of(api) == 200
    weir.api.delete("api_key/k", status=204)
    weir.api.get("api_key/k", status=404)
    assert status_of(new_key(weir, "k")) == status_of(weir.api) == 200
    assert status_of(api) == 401

    soon = datetime.now(timezone.utc) + timedelta(seconds=2)
    brief = new_key(weir, "brief", expired_at=soon.isoformat())
    wait_until(lambda: status_of(brief) == 401, "the key to expire")
    assert datetime.now(timezone.utc) >= soon.replace(microsecond=0)


def test_bad_fields_are_refused_by_name(weir):
    new_key(weir, "taken")
    times = ["2030-02-30T00:00:00Z", "2030-01-01T00:00:00", "2030-01-01", "", 5]
    for field, value in [("role", "anyone"), ("scopes", ["publish"]), ("name", " "), ("api_secret", "mine"),
                         *(("expired_at", time) for time in times)]:
        assert field in weir.api.post("api_key", {"name": "k", field: value}, status=400)["message"]
    assert weir.api.post("api_key", {"name": "taken"}, status=400)["code"] == "ALREADY_EXISTS"
    weir.api.put("api_key/taken", {"name": "another"}, status=400)
    assert [key["name"] for key in weir.api.get("api_key")] == ["taken"]


def test_damage_never_opens_access(weir):
    altered, intact = new_key(weir, "altered", role="publisher"), new_key(weir, "intact")
    store = weir.data_dir / "apid.db"
    weir.stop()
    content = store.read_bytes()
    assert b'"publisher"' in content
    store.write_bytes(content.replace(b'"publisher"', b'"viewer"   '))
    weir.start()
    assert (status_of(altered), status_of(intact), status_of(weir.api)) == (401, 200, 200)

    weir.stop()
    with closing(sqlite3.connect(store)) as db:
        [(page, size)] = db.execute("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size"
                                    " WHERE tbl_name = 'objects' AND type = 'index'")
    with store.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    weir.start()
    assert (status_of(altered), status_of(intact), status_of(weir.api)) == (401, 401, 200)
    weir.restart()
    assert status_of(intact) == 401
    weir.api.put("api_key/intact", {"enable": True})
    assert status_of(intact) == 200

    weir.stop()
    store.unlink()
    weir.start()
    assert status_of(intact) == 401
    assert weir.api.get("api_key") == []
