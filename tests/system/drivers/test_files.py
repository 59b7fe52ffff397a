"""The file and image sinks."""
import base64
import csv
import gzip
import json
import os
import subprocess
import time

import pytest
from conformance import AWKWARD, Conformance, Subject, rows

from support import wait_until
from support.disks import cut_power, shimmed, use_small_disk
from support.streams import Sink

PNG = b"\x89PNG\r\n\x1a\n"
UNPACK = {"none": bytes, "gzip": gzip.decompress,
          "zstd": lambda data: subprocess.check_output(["zstd", "-d"], input=data)}


def read(path, file_type="lines", compression="none"):
    text = UNPACK[compression](path.read_bytes()).decode()
    if file_type == "csv":
        return [row | {"n": int(row["n"])} for row in csv.DictReader(text.splitlines(keepends=True))]
    return json.loads(text) if file_type == "json" else [json.loads(line) for line in text.splitlines()]


class Folder:
    """Stands where other targets have a server: a directory, which can be taken away."""

    def __init__(self, path):
        self.path, self.away = path, path.with_name("away")

    def start(self):
        if self.away.exists():
            self.away.rename(self.path)
        return self

    def stop(self):
        self.path.rename(self.away)


class CsvFile(Subject):
    kind, keeps_order = "file", True
    bad_reason, missing_reason = "takes objects", "does not exist"

    def connector(self):
        return {"path": "rows.csv", "file_type": "csv", "has_header": True, "compression": "gzip"}

    def parameters(self):
        return {}

    def create(self):
        self.server.path.mkdir()

    def stored(self):
        return [row for path in sorted(self.server.path.iterdir()) for row in read(path, "csv", "gzip")]

    def mistakes(self):
        return [({"path": str(self.server.path.with_name("elsewhere.csv"))}, "is not inside")]


class TestFile(Conformance):
    test_a_bad_row_costs_no_other = None  # any row of a SELECT can be written; see the tests of paths

    @pytest.fixture
    def weir(self, start_weir, tmp_path):
        return start_weir({"sinkd.directories": [str(tmp_path / "out")]})

    @pytest.fixture
    def subject(self, tmp_path):
        return CsvFile(Folder(tmp_path / "out"))


@pytest.mark.parametrize("file_type, compression", [("lines", "none"), ("csv", "none"), ("json", "none"),
                                                    ("json", "gzip"), ("lines", "zstd")])
def test_a_file_is_whole_after_each_delivery_and_a_torn_tail_is_mended(weir, file_type, compression):
    sent = [{"n": n, "text": text} for n, text in enumerate(AWKWARD)]
    sink = Sink(weir, {"file": {"path": "a/out", "fileType": file_type, "compression": compression,
                                "hasHeader": True}})
    file = sink.dir / "a/out"
    sink.write(*sent[:5])
    assert read(file, file_type, compression) == sent[:5]

    weir.kill("sinkd")
    torn = b'9,"cut\n' if file_type == "csv" else b'{"n":'
    file.write_bytes(file.read_bytes().removesuffix(b"\n]\n") + torn)
    sink.write(*sent[5:])
    assert sink.files() == [file]
    assert read(file, file_type, compression) == sent


def test_the_old_notes_of_files_that_are_gone_are_pruned(weir):
    sink = Sink(weir, {"file": {"path": "{{.to}}", "sendSingle": True}})
    sink.write({"to": "kept"}, {"to": "gone"})
    notes = weir.data_dir / "notes"
    for note in notes.iterdir():
        os.utime(note, (0, 0))
    sink.write({"to": "recent"})
    for name in "gone", "recent":
        (sink.dir / name).unlink()
    weir.restart("sinkd")
    sink.write({"to": "kept"})
    wait_until(lambda: len(list(notes.iterdir())) == 2)
    assert not any("/gone" in note.read_text() for note in notes.iterdir())


def test_delivered_rows_survive_a_power_cut(start_weir):
    weir = start_weir(env=shimmed(DISK_SYNC="recorded"))
    sink = Sink(weir, {"file": {"path": "out", "fileType": "json"}}).write(*rows(range(300)))
    cut_power(weir)
    assert read(sink.dir / "out", "json") == rows(range(300))


@pytest.mark.parametrize("pattern, glob", [("prefix", "[0-9]*-out.json"), ("suffix", "out-[0-9]*.json"),
                                           ("none", "out*.json")])
def test_files_roll_by_count_across_a_restart_and_none_is_overwritten(weir, pattern, glob):
    sink = Sink(weir, {"file": {"path": "out.json", "fileType": "json", "rollingCount": 4,
                                "rollingNamePattern": pattern}}).write(*rows(range(6)))
    weir.kill("sinkd")
    sink.write(*rows(range(6, 14)))
    assert sink.files() == sorted(sink.dir.glob(glob))
    assert [read(file, "json") for file in sink.files()] == [
        rows(range(first, min(first + 4, 14))) for first in (0, 4, 8, 12)]


def test_files_roll_by_size(weir):
    sink = Sink(weir, {"file": {"path": "out", "rollingSize": 50, "rollingNamePattern": "suffix"}})
    assert [len(read(file)) for file in sink.write(*rows(range(7))).files()] == [3, 3, 1]


def test_files_roll_by_interval(weir):
    sink = Sink(weir, {"file": {"path": "out", "rollingInterval": "300ms", "checkInterval": 100,
                                "rollingNamePattern": "prefix"}})
    sent = []
    wait_until(lambda: sent.append({"n": len(sent)}) or len(sink.write(sent[-1]).files()) == 2, "a roll")
    first, second = (int(file.name.split("-")[0]) for file in sink.files())
    assert second - first >= 300
    assert [read(file) for file in sink.files()] == [sent[:-1], sent[-1:]]


def test_csv_cells_stay_under_their_names_and_are_never_formulas(weir):
    sink = Sink(weir, {"file": {"path": "out.csv", "fileType": "csv", "format": "delimited", "delimiter": ";",
                                "hasHeader": True, "rollingNamePattern": "suffix"}})
    sink.write({"c": "=1+1", "b": -2}, {"c": "x;y"}, {"@a": 1, "b": 2})
    assert [file.read_text() for file in sink.files()] == ["b;c\n-2;'=1+1\n;\"x;y\"\n", "b;c;'@a\n2;;1\n"]


def test_fields_are_the_columns_and_an_array_is_a_record_for_each_row(weir):
    sink = Sink(weir, {"file": {"path": "out.csv", "fileType": "csv", "hasHeader": True, "fields": ["z", "a"],
                                "sendSingle": False, "batchSize": 2}})
    sink.send({"a": 1, "z": 2, "x": 0}, {"a": 3})
    wait_until(lambda: [file.read_text() for file in sink.files()] == ["z,a\n2,1\n,3\n"], "the records")


def test_what_others_put_in_a_file_is_kept(weir):
    sink = Sink(weir, {"file": {"path": "out", "dataTemplate": "{{.n}}"}})
    file = sink.dir / "out"
    sink.dir.mkdir(exist_ok=True)
    file.write_text("before")
    sink.write({"n": 1})
    file.write_text(file.read_text() + "between\n")
    sink.write({"n": 2})
    assert file.read_text() == "before\n1\nbetween\n2\n"
    file.rename(sink.dir / "rotated")
    sink.write({"n": 3})
    assert file.read_text() == "3\n"


def test_a_json_file_that_was_there_is_set_aside(weir):
    sink = Sink(weir, {"file": {"path": "out.json", "fileType": "json"}})
    sink.dir.mkdir(exist_ok=True)
    (sink.dir / "out.json").write_text('["mine"]')
    assert [read(file, "json") for file in sink.write({"n": 1}).files()] == [["mine"], [{"n": 1}]]


def test_a_value_in_a_path_stays_inside_its_folder(weir):
    sink = Sink(weir, {"file": {"path": "{{.device}}.log"}})
    sink.send({"device": "../up"}, {"device": str(sink.dir / "x")}, {"device": "x" * 300}, {})
    assert all("path: " in reason for reason in sink.dead_letters(4))
    sink.write({"device": "a"}, {"device": "hall/b"}, {"device": "a"})
    assert {str(file.relative_to(sink.dir)): len(read(file)) for file in sink.files()} == {
        "a.log": 2, "hall/b.log": 1}


def test_settings_that_cannot_work_are_refused_by_name(streams, tmp_path):
    files = streams.weir.data_dir / "files"
    files.mkdir()
    (files / "link").symlink_to(tmp_path)
    (files / "dangling").symlink_to(tmp_path / "new")
    streams.run('CREATE STREAM s () WITH (DATASOURCE="in")')
    for sink, named in [
        *(({"file": {"path": to}}, "sinkd.directories") for to in (f"{tmp_path}/x", "link/x", "dangling")),
        ({"image": {"path": "../run", "imageFormat": "png"}}, "sinkd.directories"),
        ({"file": {"path": "../x"}}, "path"),
        ({"file": {"path": "x", "rollingHook": "s3"}}, "rollingHook"),
        ({"file": {"path": "x", "compression": "flate"}}, "compression"),
        ({"file": {"path": "x", "fileType": "csv", "dataTemplate": "{{.a}},{{.b}}"}}, "dataTemplate"),
        ({"file": {"path": "x", "fileType": "json", "format": "delimited"}}, "format"),
        ({"image": {"path": "x"}}, "imageFormat"),
    ]:
        rule = {"id": "r", "sql": "SELECT * FROM s", "actions": [sink]}
        assert named in streams.refusal("POST", "/rules", rule)


def test_rows_wait_while_the_disk_is_full_and_the_file_stays_whole(make_weir):
    weir = make_weir()
    weir.configure({"sinkd.directories": [str(weir.dir / "small")]})
    disk = use_small_disk(weir, 1, weir.dir / "small")
    sink = Sink(weir.start(), {"file": {"path": "out", "fileType": "json"}}).write(*rows(range(5)))
    with pytest.raises(OSError):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    large = [{"n": n, "text": "x" * 5000} for n in range(5, 25)]
    sink.send(*large)
    wait_until(lambda: "No space left" in str(sink.streams.status("r")), "the reason")
    wait_until(lambda: (disk / "out").read_text().endswith('"row 4"}\n]\n'), "the file as it was")
    (disk / "ballast").unlink()
    wait_until(lambda: sink.counter("records_out_total") == 25, "the rows")
    assert read(disk / "out", "json") == rows(range(5)) + large


def test_images_are_saved_as_they_came_and_a_column_that_is_none_is_a_dead_letter(weir):
    images = [PNG + bytes([n, 0, 255]) for n in range(3)]
    sink = Sink(weir, {"image": {"path": "cam", "format": "png"}}, ', FORMAT="binary"')
    sink.send(b"\xff\xd8\xff a jpeg").write(*images)
    assert "the column self is not a png" in sink.dead_letters(1)[0]
    assert sorted(file.read_bytes() for file in sink.dir.glob("cam/self-*.png")) == images


def test_images_are_pruned_by_count_and_age_and_other_files_stay(weir):
    def saved():
        return sorted(file.read_bytes()[-1] for file in sink.dir.glob("*door-*.png"))

    def image(n):
        return {"../door": base64.b64encode(PNG + bytes([n])).decode()}

    sink = Sink(weir, {"image": {"path": ".", "imageFormat": "png", "maxCount": 3, "maxAge": 1}})
    sink.dir.mkdir(exist_ok=True)
    (sink.dir / "logo.png").write_bytes(PNG)
    sink.write(*map(image, range(6)))
    wait_until(lambda: len(sink.files()) == 4, "the oldest to go")
    assert saved() == [3, 4, 5]
    for file in sink.files():
        os.utime(file, (time.time() - 3700,) * 2)
    sink.write(image(6))
    wait_until(lambda: len(sink.files()) == 2, "those past maxAge to go")
    assert saved() == [6] and (sink.dir / "logo.png").exists()
