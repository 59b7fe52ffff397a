"""The suite that every driver passes.

A driver's module describes its target as a Subject, and subclasses Conformance with a `subject` fixture.
Where a test means nothing for a target, the subclass sets it to None and says why.
"""
import secrets
from collections import Counter

from support import wait_until
from support.delivery import Pipeline, probe

AWKWARD = ["pump's inlet", "C:\\tmp\\", "a'); --", 'say "when"', "hall 2,east=1", "two\nlines\r\n", "\ttab ",
           "温度 🌡", "", "NULL", "${n} {{ n }} %s ? $1 :1", '{"a": 1}', "9007199254740993", "x" * 3000]
TOGETHER = {"batch_size": 10, "batch_time": "10s"}


def rows(numbers):
    return [{"n": n, "text": f"row {n}"} for n in numbers]


class Subject:
    """A new table, topic or file on a server, for rows of an integer `n` and a string `text`."""
    kind: str
    awkward = AWKWARD  # less what the target cannot hold
    keeps_order = False
    deduplicates = False  # a row that is sent twice is stored once
    bad_reason: str  # part of the reason that bad_row() is refused with
    missing_reason: str  # part of status_reason until create() has been called

    def __init__(self, server):
        self.server, self.name = server.start(), f"t{secrets.token_hex(4)}"

    def connector(self):
        """Its settings, with TLS and a login wherever the server has them."""
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError

    def create(self):
        """Makes the table."""

    def stored(self):
        """The rows as the server's own client reads them: dicts, in the order of writing if that is kept."""
        raise NotImplementedError

    def bad_row(self, n):
        """A payload that can never be stored."""
        return {"n": "not a number", "text": "bad"}

    def mistakes(self):
        """Pairs of wrong connector settings and a part of the reason. See also tls_mistakes()."""
        return []

    def attach(self, weir, mistake=None, **resource_opts):
        """A Pipeline, or something with its methods."""
        return Pipeline(weir, self.kind, self.connector() | (mistake or {}), self.parameters(),
                        **resource_opts)

    def trusting(self, authority="ca"):
        return {"ssl": {"enable": True, "cacertfile": str(self.server.pki / f"{authority}.pem")}}

    def tls_mistakes(self, reason="certificate"):
        return [(self.trusting(authority), reason) for authority in ("stranger", "expired-ca")]


def wait_stored(subject, expected):
    """Each row is there once, and no other."""
    def stored():
        return subject.stored() if subject.keeps_order else sorted(subject.stored(), key=lambda row: row["n"])
    wait_until(lambda: len(subject.stored()) >= len(expected), lambda: f"all rows, not {stored()!r:.2000}")
    assert stored() == expected


class Conformance:
    def test_awkward_values_come_back_as_sent_alone_and_in_a_batch(self, weir, subject):
        subject.create()
        sent = [{"n": n, "text": text} for n, text in enumerate(subject.awkward * 2)]
        pipeline = subject.attach(weir)
        for row in sent[:len(subject.awkward)]:
            pipeline.send(row).wait_settled(row["n"] + 1)
        pipeline.send(*sent[len(subject.awkward):]).wait_settled(len(sent))
        wait_stored(subject, sent)

    def test_a_bad_row_costs_no_other(self, weir, subject):
        subject.create()
        pipeline = subject.attach(weir, **TOGETHER)
        pipeline.send(*rows(range(3)), subject.bad_row(3), *rows(range(4, 10))).wait_settled(9, failed=1)
        assert subject.bad_reason in pipeline.dead_letters(1)[0]["reason"]
        pipeline.send(*rows(range(10, 20))).wait_settled(19, failed=1)
        wait_stored(subject, rows(n for n in range(20) if n != 3))

    def test_a_server_that_stops_under_load_loses_nothing(self, weir, subject):
        subject.create()
        pipeline = subject.attach(weir)
        pipeline.send(*rows(range(500))).wait_settled(500)
        pipeline.send(*rows(range(500, 2500)))
        subject.server.stop()
        pipeline.send(*rows(range(2500, 3000)))
        pipeline.wait_disconnected("")
        subject.server.start()
        pipeline.wait_settled(3000)

        wait_until(lambda: len({row["n"] for row in subject.stored()}) >= 3000, "every row")
        counts = Counter(row["n"] for row in subject.stored())
        assert (list(counts) if subject.keeps_order else sorted(counts)) == list(range(3000))
        assert not subject.deduplicates or counts.total() == 3000

    def test_rows_wait_for_what_they_go_into(self, weir, subject):
        pipeline = subject.attach(weir).send(*rows(range(20)))
        pipeline.wait_disconnected(subject.missing_reason)
        subject.create()
        pipeline.wait_settled(20)
        wait_stored(subject, rows(range(20)))

    def test_a_mistake_in_the_settings_is_named_and_loses_nothing(self, weir, subject):
        subject.create()
        pipeline, count = subject.attach(weir), 0
        assert subject.mistakes()
        for mistake, reason in subject.mistakes():
            assert reason in (probe(weir, subject.kind, **subject.connector() | mistake) or "it passed")
            pipeline.change_connector(subject.connector() | mistake).send(*rows(range(count, count + 5)))
            pipeline.wait_disconnected(reason)
            assert pipeline.metrics["success"] == count
            count += 5
            pipeline.change_connector(subject.connector()).wait_settled(count)
        wait_stored(subject, rows(range(count)))

    def test_a_connector_may_change_and_go_under_load(self, weir, subject):
        subject.create()
        pipeline, wrong = subject.attach(weir), subject.connector() | subject.mistakes()[0][0]
        for start in range(0, 1500, 500):
            pipeline.send(*rows(range(start, start + 500)))
            pipeline.change_connector(wrong).change_connector(subject.connector())
        pipeline.wait_settled(1500)
        wait_until(lambda: {row["n"] for row in subject.stored()} == set(range(1500)), "every row")

        pipeline.send(*rows(range(1500, 2000)))
        weir.api.delete(f"actions/{pipeline.action}?also_delete_dep_actions=true")
        weir.api.delete(f"connectors/{pipeline.action}")
        assert probe(weir, subject.kind, **subject.connector()) is None

    def test_a_probe_finds_the_server_and_writes_nothing(self, weir, subject):
        subject.create()
        assert probe(weir, subject.kind, **subject.connector()) is None
        assert subject.stored() == []
