"""The command on a real RTSP server, its page in a real browser, and its unit under systemd."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from tests.pipeline.scene import SIZE, film
from tests.report.samples import grey_ramp
from tests.report.test_browser import CHROMIUM, browser  # noqa: F401
from tests.watch.mocks import web
from tests.watch.rig import MEDIAMTX, Sender, Server, Watcher, encoded, until
from vadjax.report.watch import write_health, write_watch_page

pytestmark = pytest.mark.slow
needs_server = pytest.mark.skipif(not MEDIAMTX, reason="needs mediamtx on the PATH")


@needs_server
def test_cameras_over_tcp_and_udp_in_both_codecs_through_a_frozen_server(run, tmp_path):
    frames = list(film(40, seed=3, anomalies=(("runner", 8.0),)).frames())
    packets = {"h264": list(encoded(frames, 10)), "hevc": list(encoded(frames, 10, "libx265"))}
    messages = []
    with (
        Server(tmp_path, "tcp") as tcp,
        Server(tmp_path, "udp") as udp,
        web(lambda request: messages.append(json.loads(request.body)) or 200) as hook,
    ):
        names = {
            f"{one.transport}-{codec}": (one, codec) for one in (tcp, udp) for codec in packets
        }
        toml = f'notify = ["json://{hook}/"]\n'
        for name, (server, codec) in names.items():
            toml += f'[cameras.{name}]\nurl = "{server.url(codec)}"\nworkdir = "{run}"\n'
        toml += f'[cameras.locked]\nurl = "{tcp.url("h264", "wrong")}"\nworkdir = "{run}"\n'
        with Watcher(tmp_path, toml) as watcher:
            watcher.wait(5, event="offline")
            senders = [Sender(s, codec, packets[codec], SIZE, codec) for s, codec in names.values()]
            try:
                watcher.wait(4, event="end")
                until(lambda: len(list(watcher.out.glob("cameras/*/events/[!.]*.mp4"))) == 4)
                for server in (tcp, udp):
                    server.process.send_signal(signal.SIGSTOP)
                watcher.wait(9, event="offline")
                assert watcher.end() == 0  # Within 5 s, though every camera hangs.
            finally:
                for one in (tcp, udp):
                    one.kill()
                for sender in senders:
                    sender.__exit__()
    for name, sender in zip(names, senders, strict=True):
        changes = [line["event"] for line in watcher.said(camera=name) if line["event"] != "status"]
        assert changes == ["offline", "online", "start", "end", "offline"]
        (start,) = watcher.said(camera=name, event="start")
        assert 8 < datetime.fromisoformat(start["wall_time"]).timestamp() - sender.zero < 10
        (message,) = [one for one in messages if start["id"] in one["message"]]
        assert message["attachments"][0]["mimetype"] == "image/jpeg"
    assert "password" in watcher.said(camera="locked", event="offline")[0]["description"]
    written = [path.read_bytes() for path in watcher.out.rglob("*") if path.is_file()]
    told = json.dumps([watcher.lines, messages, watcher.log.read_text()]).encode()
    assert b"s3cret" not in b"".join([*written, told])


@needs_server
def test_an_announced_event_outlasts_kill_9(run, tmp_path):
    frames = film(30, seed=3, anomalies=(("runner", 6.0),)).frames()
    with Server(tmp_path) as server:
        toml = f'[cameras.gate]\nurl = "{server.url("a")}"\nworkdir = "{run}"\n'
        with Watcher(tmp_path, toml) as watcher:
            watcher.wait(event="offline")
            with Sender(server, "a", encoded(frames, 10), SIZE):
                start = watcher.wait(event="start")
                watcher.end(signal.SIGKILL)
    with Watcher(tmp_path, toml) as watcher:
        watcher.wait(event="offline")
        assert watcher.end(signal.SIGHUP) == 0
    with closing(sqlite3.connect(watcher.out / "events.sqlite")) as base:
        ((picture, ended),) = base.execute(
            "select picture, ended from events where id = ?", [start["id"]]
        )
    assert ended and (watcher.out / picture).exists()
    assert start["id"] in (watcher.out / "report.html").read_text()


def test_a_mistake_in_the_file_is_one_line_and_status_1(tmp_path):
    with Watcher(tmp_path, '[cameras.gate]\nulr = "0"') as watcher:
        assert watcher.process.wait(60) == 1
    assert watcher.log.read_text() == "error: camera gate: there is no key ulr; did you mean url?\n"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    unit = Path(__file__).parents[2] / "launch/vadjax-watch.service"
    here = unit.read_text().replace("/opt/vadjax/bin", str(Path(sys.executable).parent))
    (tmp_path / unit.name).write_text(here)
    verify = ["systemd-analyze", "verify", tmp_path / unit.name]
    said = subprocess.run(verify, capture_output=True, text=True, check=True).stderr
    assert unit.name not in said


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_page_opens_quickly_filters_plays_and_stays_current(browser, tmp_path):  # noqa: F811
    grey_ramp(tmp_path / "a #1.mp4", 30)
    now, words = time.time(), "</script><b>runs"
    same = {
        "kind": "fast",
        "description": words,
        "picture": None,
        "clip": "a #1.mp4",
        "dismissed": 0,
    }
    events = [
        same | {"id": str(n), "camera": f"c{n % 4}", "started": now - 120 * n, "ended": now}
        for n in range(10_000)
    ]
    camera = {"state": "watching", "troubles": [], "fps": 10, "skipped": 0}
    health = {"cameras": {"c0": camera}, "troubles": [], "stopped": False, "page": 1}
    write_watch_page(tmp_path, events, health)
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("performance.getEntriesByType('navigation')[0].duration") < 2000
        page.select_option("#camera", "c1")
        page.select_option("#day", index=3)
        assert page.locator("#day option:checked").inner_text().endswith("(180)")
        assert set(page.locator("#events h3").all_text_contents()) == {"c1Fast"}
        page.locator("#events button").first.click()
        page.wait_for_function("document.getElementById('clip').currentTime > 0")
        assert page.inner_text("#words").endswith(words)
        page.keyboard.press("Escape")
        page.select_option("#day", "")

        offline = camera | {"state": "offline", "troubles": ["no picture"]}
        health |= {"cameras": {"c0": offline}, "page": 2}
        write_watch_page(tmp_path, events[:6], health)
        write_health(tmp_path, health)
        page.wait_for_function("document.querySelectorAll('#events button').length === 2")
        assert "Offline" in page.inner_text("#cameras")
        page.evaluate("showHealth({...health, time: health.time - 600}); showCameras()")
        assert "Nothing has been heard" in page.inner_text("#notices")
    assert not errors
