"""`detect` on streams that the tests serve on loopback."""

import base64
import errno
import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.pipeline.scene import command, events, film, run_detect, scores
from tests.watch.rig import until
from vadjax.video import connection

pytestmark = pytest.mark.slow

PASSWORD = "s3cret-word"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "recording.ts"
    film(8, seed=3, anomalies=(("runner", 3.0),)).write(path)
    return path


@contextmanager
def camera(data, connections):
    """Sends the data with no length, as a camera does, to each of the first connections."""
    left = [connections]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
            allowed = self.headers["Authorization"] == f"Basic {login}"
            self.send_response(401 if not allowed else 200 if left[0] else 503)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            if allowed and left[0]:
                left[0] -= 1
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}/live?token={PASSWORD}"
        finally:
            server.shutdown()


def assert_no_password(out, *texts):
    files = [path.read_bytes().decode("latin-1") for path in out.rglob("*") if path.is_file()]
    assert not any(PASSWORD in text for text in [*files, *texts, *map(str, out.rglob("*"))])


def test_a_stream_gives_the_scores_of_its_file(run, recording, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(connection, "MAX_LAG_SECONDS", 600)
    assert run_detect(run, tmp_path, recording) == 0
    for _ in range(2):
        with camera(recording.read_bytes(), 1) as url:
            assert run_detect(run, tmp_path, url, "--reconnect-seconds=0") == 1
    stored = scores(tmp_path / "recording")
    for name in ("stream-0", "stream-1"):
        for column in stored.dtype.names:
            np.testing.assert_allclose(scores(tmp_path / name)[column], stored[column], atol=1e-4)

    printed = capfd.readouterr()
    start, end = map(json.loads, printed.out.splitlines()[:2])
    assert (start["event"], end["event"]) == ("start", "end")
    assert end["last_frame"] == events(tmp_path / "recording")[0]["last_frame"]
    assert abs(datetime.fromisoformat(start["wall_time"]).timestamp() - time.time()) < 600
    assert_no_password(tmp_path, *printed)


def test_it_reconnects_and_keeps_its_results_on_ctrl_c(run, recording, tmp_path):
    with camera(recording.read_bytes(), 2) as url:
        flags = command("detect", f"--workdir={run}", f"--out={tmp_path}", url)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(flags, **pipes) as process:
            watchdog = threading.Timer(240, process.kill)
            watchdog.start()
            heard = [json.loads(process.stdout.readline()) for _ in range(3)]
            process.send_signal(signal.SIGINT)
            printed = process.communicate()
            watchdog.cancel()
    assert process.returncode == 0
    assert [line["event"] for line in heard] == ["start", "end", "start"]
    assert "is back" in printed[1]
    table = scores(tmp_path / "stream-0")
    assert len(table) > heard[2]["first_frame"] > 80
    assert (np.diff(table["time"]) > 0).all()
    assert [line["id"] for line in heard] == [0, 0, 1]
    assert len(events(tmp_path / "stream-0")) == 2
    assert (tmp_path / "report.html").exists()
    assert_no_password(tmp_path, *printed)


def test_a_source_that_does_not_open_gets_one_line_without_its_password(run, tmp_path, capfd):
    with socket.socket() as closed, camera(b"", 0) as refusing:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for url in (refusing, f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/", f"file://{PASSWORD}"):
            assert run_detect(run, tmp_path / "out", url, "--reconnect-seconds=0") == 1
            (line,) = capfd.readouterr().err.splitlines()
            assert line.startswith("error: the source")
            assert PASSWORD not in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_a_recording_that_is_cut_off_is_in_the_report(run, recording, tmp_path, ending):
    with camera(recording.read_bytes(), 1) as url:
        flags = command("detect", f"--workdir={run}", f"--out={tmp_path}", url)
        with subprocess.Popen(flags, stdout=subprocess.PIPE) as process:
            start = json.loads(process.stdout.readline())
            until(lambda: events(tmp_path / "stream-0"))
            process.send_signal(ending)
    if ending == signal.SIGKILL:
        assert run_detect(run, tmp_path, recording) == 0
    assert '"name":"stream-0"' in (tmp_path / "report.html").read_text()
    dates = (line["wall_time"] for line in (start, *events(tmp_path / "stream-0")))
    assert np.ptp([datetime.fromisoformat(date).timestamp() for date in dates]) < 0.1


def test_a_full_disk_stops_no_alarm(run, recording, tmp_path, capfd, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(connection, "MAX_LAG_SECONDS", 600)
    monkeypatch.setattr("vadjax.report.results._append", full)
    with camera(recording.read_bytes(), 1) as url:
        run_detect(run, tmp_path, url, "--reconnect-seconds=0")
    printed = capfd.readouterr()
    assert [json.loads(line)["event"] for line in printed.out.splitlines()] == ["start", "end"]
    assert printed.err.count("No space left") == 1
