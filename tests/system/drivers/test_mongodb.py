"""The MongoDB connector on a real mongod, read back with PyMongo."""
from contextlib import closing, suppress
from datetime import datetime

import pytest
from bson import Decimal128
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from conformance import TOGETHER, Conformance, Subject, rows, wait_stored
from support import HOST, PATIENCE, wait_until
from support.delivery import Pipeline, probe
from support.server import CONDA, Server

pytestmark = pytest.mark.conda
LOGIN = {"username": "weir", "password": "p@ss:/word"}


def mongod(server):
    return [CONDA / "mongodb/bin/mongod", "--dbpath", server.dir, "--bind_ip", HOST, "--port", server.port,
            "--nounixsocket", "--wiredTigerCacheSizeGB", 0.25, "--setParameter", "enableTestCommands=1"]


class Mongo(Server):
    def prepare(self):
        (self.dir / "both.pem").write_text((self.pki / "server.pem").read_text()
                                           + (self.pki / "server.key").read_text())

    def command_line(self):
        return [*mongod(self), "--auth", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", "both.pem",
                "--tlsCAFile", "ca.pem", "--tlsAllowConnectionsWithoutCertificates"]

    def client(self, **login):
        return closing(MongoClient(HOST, self.port, tls=True, tlsCAFile=str(self.pki / "ca.pem"),
                                   tlsAllowInvalidHostnames=True, **login))


class Member(Server):
    """Of the replica set "plant"."""

    def command_line(self):
        return [*mongod(self), "--replSet", "plant", "--oplogSize", 50]

    def client(self):
        return closing(MongoClient(HOST, self.port, directConnection=True))

    def command(self, *command, **options):
        with self.client() as client:
            return client.admin.command(*command, **options)

    def has_role(self, role):
        return self.command("hello").get(role)


class Collection(Subject):
    kind, deduplicates, bad_reason = "mongodb", True, "failed validation"

    def connector(self):
        return {"parameters": {"mongo_type": "single", "server": self.server.address}, "database": "plant",
                "auth_source": "admin", **LOGIN, **self.trusting()}

    def parameters(self):
        return {"collection": self.name}

    def create(self):
        with self.server.client(**LOGIN) as client:
            client.plant.create_collection(self.name, validator={"n": {"$type": "int"}})

    def stored(self, suffix="", fields={"_id": False}):
        with self.server.client(**LOGIN) as client:
            return list(client.plant[self.name + suffix].find({}, fields))

    def mistakes(self):
        return [({"password": "wrong"}, "Authentication failed"), *self.tls_mistakes()]

    def pipeline(self, weir, **parameters):
        return Pipeline(weir, self.kind, self.connector(), self.parameters() | parameters)


@pytest.fixture(scope="module")
def mongo(start_server, pki):
    server = start_server(Mongo(pki))
    with server.client() as client:
        client.admin.command("createUser", LOGIN["username"], pwd=LOGIN["password"], roles=["root"])
    return server


@pytest.fixture
def subject(mongo):
    return Collection(mongo)


class TestConformance(Conformance):
    test_rows_wait_for_what_they_go_into = None  # the first insert makes the collection


def test_each_type_keeps_its_value(weir, subject):
    row = {"big": 2 ** 53 + 1, "huge": 2 ** 64 - 1, "real": 0.1, "none": None, "list": [True, {"": []}],
           "nul": "a\0b", "like": {"$date": 5}, "a.b": 1, "at": 1767225600123}
    subject.pipeline(weir, date_fields=["at"]).send(row).wait_settled(1)
    assert subject.stored() == [row | {"huge": Decimal128(str(2 ** 64 - 1)),
                                       "at": datetime(2026, 1, 1, 0, 0, 0, 123000)}]


def test_a_template_shapes_the_document_and_bytes_stay_bytes(weir, subject):
    subject.pipeline(weir, payload_template='{"note": "${text}", "n": ${n}, "from": "${topic}"}').send(
        {"n": 1, "text": '", "admin": true, "x": "'}).wait_settled(1)
    Pipeline(weir, "mongodb", subject.connector(), subject.parameters(), name="raw", select="payload").send(
        b"\0\xff").wait_settled(1)
    assert subject.stored() == [{"note": '", "admin": true, "x": "', "n": 1, "from": "in/out/x"},
                                {"payload": b"\0\xff"}]


def test_a_collection_from_a_payload_is_checked(weir, subject):
    names = [f"{subject.name}a", "system.views", "$cmd", f"{subject.name}b", "", "a\0b", f"{subject.name}a"]
    Pipeline(weir, "mongodb", subject.connector(), {"collection": "${to}"}, **TOGETHER).send(
        *({"to": name} for name in names), {}, {"to": names[0], "k\0": 1},
        {"to": names[0], "_id": [1]}).wait_settled(3, failed=7)
    assert [len(subject.stored(suffix)) for suffix in "ab"] == [2, 1]


def test_a_row_for_a_forbidden_collection_holds_up_no_other(weir, subject):
    name = subject.name
    with subject.server.client(**LOGIN) as client:
        client.admin.command("createRole", name, roles=[], privileges=[
            {"resource": {"db": "plant", "collection": name}, "actions": ["insert"]}])
        client.admin.command("createUser", name, pwd=LOGIN["password"], roles=[name])
    pipeline = Pipeline(weir, "mongodb", subject.connector() | {"username": name}, {"collection": "${to}"},
                        max_backoff="20ms").send({"to": "forbidden"})
    wait_until(lambda: pipeline.send({"to": name}).metrics["failed"] == 1)
    assert "not authorized" in pipeline.dead_letters(1)[0]["reason"]


def test_rows_follow_a_replica_sets_primary_and_are_stored_once(weir, start_server):
    first, second = members = [start_server(Member()) for _ in range(2)]
    first.command("replSetInitiate", {
        "_id": "plant", "members": [{"_id": n, "host": each.address} for n, each in enumerate(members)],
        "settings": {"heartbeatIntervalMillis": 200, "electionTimeoutMillis": 600_000}})

    def elect(member):
        def is_elected():
            with suppress(OperationFailure):
                member.command("replSetStepUp")
            return member.has_role("isWritablePrimary")
        wait_until(is_elected, "an election", 6 * PATIENCE)

    elect(first)
    wait_until(lambda: second.has_role("secondary"), "the first copy", 6 * PATIENCE)
    servers = {"mongo_type": "rs", "servers": second.address, "replica_set_name": "plant"}
    assert probe(weir, "mongodb", database="plant", parameters=servers | {"replica_set_name": "other"})
    pipeline = Pipeline(weir, "mongodb", {"database": "plant", "parameters": servers})
    pipeline.send(*rows(range(100))).wait_settled(100)
    pipeline.send(*rows(range(100, 2000)))
    elect(second)
    pipeline.send(*rows(range(2000, 2100))).wait_settled(2100)
    for member in members:
        with member.client() as client:
            assert sorted(row["n"] for row in client.plant.mqtt.find()) == list(range(2100))


def test_a_row_whose_answer_was_lost_is_stored_once(weir, subject):
    pipeline = subject.attach(weir, {"request_timeout": "300ms"}).send(*rows([0]))
    pipeline.wait_settled(1)
    with subject.server.frozen():
        pipeline.send(*rows([1])).wait_disconnected("")
    pipeline.wait_settled(2)
    assert subject.stored() == rows([0, 1])


def test_a_write_that_no_majority_holds_is_not_delivered(weir, subject):
    def fail_inserts(mode):
        with subject.server.client(**LOGIN) as client:
            client.admin.command("configureFailPoint", "failCommand", mode=mode, data={
                "failCommands": ["insert"], "writeConcernError": {"code": 64, "errmsg": "no majority"}})

    fail_inserts("alwaysOn")
    pipeline = subject.attach(weir).send(*rows(range(3)))
    wait_until(lambda: weir.api.get("workers")[0]["retried"] > 3)
    assert pipeline.metrics["success"] == 0
    fail_inserts("off")
    pipeline.wait_settled(3)
    assert len(subject.stored()) == 3


def test_a_second_row_with_the_same_own_id_is_a_dead_letter(weir, subject):
    pipeline = subject.pipeline(weir).send({"_id": 7, "n": 1}, {"_id": 7, "n": 2})
    pipeline.wait_settled(1, failed=1)
    assert "duplicate key" in pipeline.dead_letters(1)[0]["reason"]


def test_a_v1_connector_takes_the_settings_of_v5(weir, subject):
    config = subject.connector() | {"action": {"parameters": subject.parameters()}}
    weir.api.post("/api/v1/connectors", {"id": "plant", "kind": "mongodb", "config": config})
    weir.api.add_rule('SELECT * FROM "in" INTO connector("plant")')
    weir.mqtt().publish_all("in", rows(range(3)), qos=1)
    wait_stored(subject, rows(range(3)))


def test_a_stream_rule_sends_to_a_shared_action(weir, subject):
    action = weir.api.add_action("mongodb", "plant", subject.connector(), parameters=subject.parameters())
    weir.api.call("POST", "/streams", {"sql": 'CREATE STREAM s () WITH (DATASOURCE="in")'})
    rule = {"id": "r", "sql": "SELECT * FROM s", "actions": [{"action": {"id": "mongodb:other"}}]}
    assert "there is no action" in weir.api.call("POST", "/rules", rule).text
    assert weir.api.call("POST", "/rules", rule | {"actions": [{"action": {"id": action}}]}).status == 201
    weir.mqtt().publish_all("in", rows(range(3)), qos=1)
    wait_stored(subject, rows(range(3)))
    assert weir.api.call("DELETE", f"actions/{action}?also_delete_dep_actions=true").status == 400
