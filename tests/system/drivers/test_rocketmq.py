"""The RocketMQ driver, against a fake that Alibaba's client also works with."""
import json
import os
import time
from functools import partial
from pathlib import Path

import pytest
from conformance import TOGETHER, Conformance, Subject, rows, wait_stored
from support import rocketmq_fake, wait_until
from support.delivery import Pipeline
from support.local import HOST, free_port
from support.rocketmq_fake import LARGEST, Refusal, RocketMq, frame
from support.server import CONDA, output


class Topic(Subject):
    kind, keeps_order = "rocketmq", True
    bad_reason, missing_reason = "is illegal (code 13)", "No topic route"

    def connector(self):
        return {"servers": self.server.address, "namespace": "hall", "access_key": "weir",
                "secret_key": self.server.secret, **self.trusting()}

    def parameters(self):
        return {"topic": self.name}

    def create(self):
        self.messages = self.server.topics[f"hall%{self.name}"] = []
        return self

    def stored(self):
        return [json.loads(message["body"]) for message in self.messages]

    def bad_row(self, n):
        return {"n": n, "text": "x" * LARGEST}

    def mistakes(self):
        return [({"secret_key": "wrong"}, "Check signature failed"), *self.tls_mistakes()]

    def pipeline(self, weir, parameters, connector=None, **resource_opts):
        return Pipeline(weir, self.kind, self.create().connector() | (connector or {}),
                        self.parameters() | parameters, **resource_opts)


@pytest.fixture(scope="module")
def server(start_server, pki):
    return start_server(RocketMq(pki))


@pytest.fixture
def subject(server):
    server.reset()
    yield Topic(server)
    assert not server.faults


class TestRocketMq(Conformance):
    pass


def test_a_message_arrives_as_one_from_alibabas_client_does(weir, subject):
    pipeline = subject.pipeline(weir, {"template": "${t} 度", "key": "${k}", "tag": "${tag}"})
    pipeline.send({"t": 21, "k": "pump", "tag": "hot"}).wait_settled(1)
    sent = output("node", Path(rocketmq_fake.__file__).with_name("rocketmq_send.js"), subject.server.address,
                  subject.server.secret, subject.name, "21 度",
                  env={**os.environ, "NODE_PATH": CONDA / "npm/node_modules"})
    assert sent.split()[-1] == b"SEND_OK"
    compared = "body", "KEYS", "TAGS"
    ours, theirs = ([message[name] for name in compared] for message in subject.messages)
    assert ours == theirs


def test_a_batch_is_one_request_and_batches_take_turns_among_the_queues(weir, subject):
    pipeline = subject.pipeline(weir, {}, {"security_token": "temporary"}, **TOGETHER)
    pipeline.send(*rows(range(40))).wait_settled(40)
    assert subject.server.sizes == [10] * 4
    assert len({message["queue"] for message in subject.messages}) == 4


@pytest.mark.parametrize("parameters", [{"strategy": "key_dispatch", "key": "${k}"}, {"strategy": "${k}"}])
def test_rows_with_one_key_keep_to_one_queue_in_order(weir, subject, parameters):
    subject.pipeline(weir, parameters).send(*({"n": n, "k": n % 20} for n in range(200))).wait_settled(200)
    queues = [{message["queue"] for message in subject.messages if json.loads(message["body"])["k"] == k}
              for k in range(20)]
    assert {len(used) for used in queues} == {1} and len(set.union(*queues)) == 4
    by_key = partial(sorted, key=lambda row: row["k"])
    assert by_key(subject.stored()) == by_key({"n": n, "k": n % 20} for n in range(200))


def test_a_tag_cannot_add_a_property_and_an_empty_message_is_rejected(weir, subject):
    pipeline = subject.pipeline(weir, {"template": "${text}", "tag": "${tag}"})
    pipeline.send({"text": "a", "tag": "x\2DELAY\1" "3"}, {"text": ""}, {"text": "b"})
    pipeline.wait_settled(1, failed=2)
    assert [(message["body"], message.get("TAGS")) for message in subject.messages] == [(b"b", None)]


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_broker_that_is_busy_or_could_not_flush_is_tried_again(weir, subject, is_binary):
    notice = frame({"code": 40, "opaque": 0, "flag": 2})
    subject.server.frame = lambda header, body: notice + frame(header, body, is_binary)
    subject.server.failures += [(code, "not now") for code in (1, 2, 10, 11, 12, 14, 16, 17)]
    subject.pipeline(weir, {}).send(*rows(range(5))).wait_settled(5)
    wait_stored(subject, rows(range(5)))
    assert not subject.server.failures


def test_an_answer_to_another_request_settles_nothing_and_a_repeat_has_the_same_id(weir, subject):
    def mislabel_the_first(header, body):
        is_first = len(subject.messages) == 1 and "msgId" in header["extFields"]
        return frame(header | {"opaque": -1} if is_first else header, body)
    subject.server.frame = mislabel_the_first
    subject.pipeline(weir, {}).send(*rows([1])).wait_settled(1)
    first, second = subject.messages
    assert first["UNIQ_KEY"] == second["UNIQ_KEY"] == first["KEYS"].upper()


def test_rows_go_on_while_the_name_servers_are_down(weir, subject):
    servers = {"servers": f"{HOST}:{free_port()},{subject.server.address}"}
    pipeline = subject.pipeline(weir, {"refresh_interval": "1ms"}, servers).send(*rows([0]))
    pipeline.wait_settled(1)
    subject.server.stop(brokers_too=False)
    pipeline.send(*rows(range(1, 5))).wait_settled(5)
    wait_stored(subject, rows(range(5)))


def test_rows_wait_for_a_broker_that_lacks_replicas_though_another_takes_its_own(weir, subject):
    refused = []

    def refuse_at_a(broker, body):
        if broker == "a":
            refused.append(body)
            raise Refusal(1, "in-sync replicas not enough")
    subject.server.inspect = refuse_at_a
    pipeline = subject.pipeline(weir, {"strategy": "${n}"}, initial_backoff="1ms", max_backoff="2ms")
    pipeline.send(*rows(range(20)))
    wait_until(lambda: len(refused) > 100, "many tries")
    subject.server.inspect = lambda broker, body: None
    pipeline.wait_settled(20)


def test_a_new_connection_to_a_broker_has_request_timeout_for_its_answer(weir, subject):
    pauses, sent = {"b": 1.5}, []  # a probe opens a connection to the other
    subject.server.inspect = lambda broker, body: (sent.append(body), time.sleep(pauses.pop(broker, 0)))
    pipeline = subject.pipeline(weir, {"strategy": "${n}"}, {"connect_timeout": "1s"})
    pipeline.send(*rows(range(20))).wait_settled(20)
    assert not pauses and b"".join(sent).count(b"row ") == 20


def test_batches_shrink_until_a_broker_takes_one_in_time(weir, subject):
    def stall_unless_short(broker, body):
        if body.count(b"row ") > 5:
            time.sleep(2)
            raise EOFError
    subject.server.inspect = stall_unless_short
    timeouts = {"connect_timeout": "700ms", "request_timeout": "700ms"}
    subject.pipeline(weir, {}, timeouts, **TOGETHER | {"batch_time": "1s"}).send(
        *rows(range(10))).wait_settled(10)
