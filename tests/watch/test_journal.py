"""The store, the notifications and standard output, each when it fails."""

import base64
import json
import queue
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from tests.watch.mocks import in_turn, web
from tests.watch.rig import free_ports, listens, until
from vadjax.watch import notify
from vadjax.watch.journal import Journal
from vadjax.watch.notify import Notifier
from vadjax.watch.store import CLIP, DATABASE, Store

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
DAY = 86400


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as opened:
        yield opened


@pytest.fixture
def stop(monkeypatch):
    monkeypatch.setattr(notify, "RETRY_SECONDS", (0.01, 0.02))
    yield (flag := threading.Event())
    flag.set()


def ids(store):
    return [row[0] for row in store.run("select id from events order by started")]


def test_an_event_is_stored_before_it_is_announced(store):
    def say(line):
        with closing(sqlite3.connect(store.out / DATABASE)) as other:
            seen.append(other.execute("select id, ended from events").fetchall())

    journal, seen = Journal(store, say, []), []
    journal.end(entry := journal.start("gate", "fast", "runs", 100.0), 103.0)
    assert seen == [[(entry["id"], None)], [(entry["id"], 103.0)]]


def test_old_events_go_by_days_and_by_size_and_no_other_file_does(store):
    journal, made = Journal(store, len, []), []
    for days in (30, 20, 3, 2, 1):
        made.append(
            journal.start("gate", "fast", "", time.time() - days * DAY, picture=bytes(1000))
        )
        journal.keep(made[-1], CLIP, lambda path: path.write_bytes(bytes(9000)))
        if days != 30:  # That one is still going on.
            journal.end(made[-1], time.time() - days * DAY)
    journal.close(5)
    folder = store.path("gate", "", "x").parent
    (mine := folder / "0123456789.mp4").write_text("the user's")
    store.prune(14, 1)
    assert ids(store) == [made[n]["id"] for n in (0, 2, 3, 4)]
    store.prune(14, 25e-6)
    assert ids(store) == [made[n]["id"] for n in (0, 3, 4)]
    late = Journal(store, len, [])
    late.keep(made[2], CLIP, lambda path: path.write_bytes(b"a clip of an event that is gone"))
    late.close(5)
    assert {path.stem for path in folder.iterdir()} == {*ids(store), mine.stem}


def test_on_a_full_disk_alerts_go_on_and_rows_are_written_later(store):
    lines, pages = [], store.run("pragma page_count")[0][0]
    journal = Journal(store, lines.append, [])
    store.run(f"pragma max_page_count = {pages}")
    started = [journal.start("gate", "fast", "runs " * 1000, 100.0 + n)["id"] for n in range(3)]
    assert [line["kind"] for line in lines] == ["storage", "fast", "fast", "fast"]
    assert "full" in lines[0]["description"]
    assert not ids(store)
    store.run("pragma max_page_count = 100000")
    store.flush()
    assert ids(store) == [*started, lines[0]["id"]]


def test_a_webhook_gets_the_picture_after_retries_while_another_hangs(store, stop, caplog):
    got, answer = [], in_turn(500, 500, then=200)

    def hook(request):
        if (status := answer(request)) == 200:
            got.append(json.loads(request.body))
        return status

    with web(lambda _: stop.wait(20) and 200) as slow, web(hook) as host:
        addresses = f"json://{slow}/", f"json://me:hunter2@{host}/"
        journal = Journal(store, len, [Notifier(one, 1, stop) for one in addresses])
        entry = journal.start("gate", "wrong_way", "goes <back>", 100.0, picture=b"a picture")
        journal.trouble("gate", "offline", "no picture")
        journal.mended("gate", "offline")
        until(lambda: len(got) == 3, 3)
    assert [one["title"] for one in got] == ["gate: wrong way", "gate: offline", "gate: online"]
    assert got[0]["message"].startswith("goes <back>\n1970-01-01")
    assert entry["id"] in got[0]["message"]
    assert base64.b64decode(got[0]["attachments"][0]["base64"]) == b"a picture"
    assert "trying again" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_long_outage_keeps_the_newest_messages(stop, monkeypatch, caplog):
    monkeypatch.setattr(notify, "HELD_MESSAGES", 4)
    got, back = [], threading.Event()

    def hook(request):
        if not back.is_set():
            return 503
        got.append(int(json.loads(request.body)["title"]))
        return 200

    with web(hook) as host:
        notifier = Notifier(f"json://{host}/", 1, stop)
        for number in range(50):
            notifier.send(str(number), "words", None)
        until(lambda: notifier.failing)
        back.set()
        notifier.outbox.close(5)
    assert got[-3:] == [47, 48, 49]
    assert len(got) <= 5
    assert f"has missed {50 - len(got)} messages" in caplog.text


@pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
def test_mqtt(store, stop, tmp_path):
    from paho.mqtt.client import CallbackAPIVersion, Client

    port, heard = free_ports(), queue.Queue()
    (config := tmp_path / "mqtt.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true"
    )
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: heard.put(None)
    client.on_message = lambda *message: heard.put(message[2].payload.decode())
    with subprocess.Popen([MOSQUITTO, "-c", config]) as broker:
        try:
            until(lambda: listens(port))
            client.connect("127.0.0.1", port)
            client.subscribe("vadjax/events")
            client.loop_start()
            heard.get(timeout=10)
            notifier = Notifier(f"mqtt://127.0.0.1:{port}/vadjax/events", 1, stop)
            entry = Journal(store, len, [notifier]).start("gate", "fall", "falls", 9, picture=b"x")
            message = heard.get(timeout=10)
            notifier.outbox.close(5)
        finally:
            client.disconnect()
            client.loop_stop()
            broker.kill()
    assert message.splitlines()[:2] == ["gate: fall", "falls"]
    assert entry["id"] in message


def test_output_that_nobody_reads_holds_nothing_up():
    code = """
import logging
from vadjax.watch.console import printing
with printing() as say:
    for number in range(20_000):
        say({"words": "many " * 20})
        logging.getLogger("vadjax").warning("many " * 20)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        assert process.wait(30) == 0
        assert json.loads(process.stdout.readline())
