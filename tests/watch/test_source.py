"""Live sources that misbehave. Each frame shows its number."""

import shutil
import ssl
import subprocess
import threading
import time
from contextlib import closing
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest

from tests.watch.mocks import SIZE, counting, in_turn, number_of, rtsp, transport_stream, web
from tests.watch.rig import encoded
from vadjax.video import connection, live
from vadjax.video.connection import Address, Refused
from vadjax.video.live import LiveSource
from vadjax.video.tape import Tape, write_cutting


def read(url, patience=0.0, most=np.inf, pause=0.0, **address):
    """The source, its frames, and what it told of outages. It is stopped after 20 s."""
    stop, frames, told = threading.Event(), [], []
    source, timer = (
        LiveSource(Address(url, 5.0, **address), "it", stop),
        threading.Timer(20, stop.set),
    )
    timer.start()
    with closing(source.batches(0, told.append, patience)) as batches:
        for batch in batches:
            frames += batch
            time.sleep(pause)
            if len(frames) >= most:
                break
    timer.cancel()
    assert not stop.is_set()
    return source, frames, told


def numbers(frames):
    return [number_of(frame.image) for frame in frames]


def paced(chunks, period):
    zero = time.monotonic()
    for number, chunk in enumerate(chunks):
        time.sleep(max(zero + number * period - time.monotonic(), 0))
        yield chunk


def test_video_that_stops_while_audio_goes_on_is_an_outage(monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 0.5)
    data = transport_stream(counting(80), 10, audio_seconds=400)
    head = len(data) // 10
    chunks = [data[:head], *(data[at : at + 4096] for at in range(head, len(data), 4096))]
    with web(in_turn(paced(chunks, 0.05), transport_stream(counting(20, 100), 10))) as host:
        _, frames, told = read(f"http://{host}/", None, most=95)
    assert "sent no video" in str(told[0])
    assert numbers(frames)[-1] > 110


def test_motion_jpeg_is_timed_by_its_arrival():
    pictures = [cv2.imencode(".jpg", frame.image)[1].tobytes() for frame in counting(80)]
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
    with web(in_turn(paced([part % (len(one), one) for one in pictures], 0.05))) as host:
        source, frames, _ = read(f"http://{host}/live.mjpg")
    assert numbers(frames) == list(range(80))
    assert source.fps == pytest.approx(20, rel=0.15)
    assert frames[-1].time - frames[0].time == pytest.approx(79 * 0.05, abs=0.5)


def test_a_camera_that_is_down_at_the_start_is_tried_ever_more_slowly(monkeypatch):
    waits, wait = [], threading.Event.wait

    def noted(flag, seconds=None):
        if threading.current_thread() is threading.main_thread() and seconds:
            waits.append(seconds)
        return wait(flag, seconds)

    with web(in_turn(*[503] * 6, transport_stream(counting(20), 10))) as host:
        monkeypatch.setattr(threading.Event, "wait", noted)
        _, frames, told = read(f"http://{host}/", None, most=20)
    assert numbers(frames) == list(range(20))
    assert len(told) == 1
    assert waits == [0.02, 0.04, 0.08, 0.1, 0.1, 0.1]


def test_a_camera_that_is_slow_to_send_is_reported_and_waited_for(monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 0.2)
    with web(in_turn(paced([b"", transport_stream(counting(20), 10)], 1.0))) as host:
        _, frames, told = read(f"http://{host}/")
    assert numbers(frames) == list(range(20))
    assert list(map(str, told)) == ["it does not answer"]


def test_a_changed_password_is_named_and_not_hammered(monkeypatch):
    monkeypatch.setattr(live, "REFUSED_SECONDS", (0.4, 10))
    tries, answer = [], in_turn(transport_stream(counting(20), 10), then=401)
    with web(lambda request: tries.append(time.monotonic()) or answer(request)) as host:
        _, _, told = read(f"http://admin:old@{host}/", patience=1.5)
    assert [type(cause) for cause in told][-1] is Refused
    assert "password" in str(told[-1])
    assert 3 <= len(tries) <= 5


@pytest.mark.parametrize(
    "oddity", [{"title": "Entrée".encode("latin-1")}, {"extra": b"a=range:npt=0-3600\r\n"}]
)
def test_an_odd_rtsp_camera_is_read_and_its_drop_is_an_outage(oddity):
    with rtsp(list(encoded(counting(30), 10)), **oddity) as url:
        source, frames, told = read(url, patience=5, most=50)
    assert numbers(frames)[:25] == list(range(25))
    assert len(frames) >= 50
    assert len(told) == 1
    assert source.fps == 10
    assert all(one.time < other.time for one, other in pairwise(frames))


def test_a_recording_is_read_once_and_its_end_is_no_outage():
    with rtsp(list(encoded(counting(30), 10)), extra=b"a=range:npt=0-3\r\n") as url:
        source, frames, told = read(url, patience=np.inf)
    assert (numbers(frames), told, source.lost) == (list(range(30)), [], None)


def test_a_codec_with_no_decoder_is_named():
    with rtsp(list(encoded(counting(10), 10)), codec=b"X-OWN") as url:
        source, frames, _ = read(url)
    assert not frames
    assert "codec" in str(source.lost)


def test_hls_gives_each_frame_once_through_pauses_and_a_reconnection(monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 0.2)  # Shorter than a segment.
    segments = [transport_stream(counting(10, 10 * n), 10) for n in range(9)]
    asked = []

    def answer(request):
        if request.path.endswith(".ts"):
            return segments[int(request.path[1])]
        asked.append(1)
        last = min(5 + len(asked), 9)
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXT-X-MEDIA-SEQUENCE:0"]
        lines += [f"#EXTINF:1,\n{n}.ts" for n in range(last)]
        return 503 if len(asked) == 3 else "\n".join([*lines, ""]).encode()

    with web(answer) as host:
        _, frames, told = read(f"http://{host}/live.m3u8", None, most=55)
    assert numbers(frames) == list(range(30, 30 + len(frames)))
    assert len(told) == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl on the PATH")
def test_a_certificate_that_is_not_trusted_is_named_and_can_be(tmp_path, monkeypatch):
    for name in ("own", "other"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        command += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        command += f" -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, data = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), transport_stream(counting(20), 10)
    tls.load_cert_chain(tmp_path / "own.pem", tmp_path / "own.key")
    packets = list(encoded(counting(20), 10, crf="35"))
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n0.ts\n#EXT-X-ENDLIST\n"
    with (
        web(lambda request: playlist if "m3u8" in request.path else data, tls) as host,
        rtsp(packets, tls=tls) as camera,
    ):
        # From version 19, PyAV checks the segments against the system's certificates alone.
        source, frames, _ = read(f"https://{host}/a.m3u8", certificate="any")
        assert frames or "if it is HLS, its own certificate" in str(source.lost)
        for url in (f"https://{host}/", camera):
            for trusted in (str(tmp_path / "own.pem"), "any"):
                assert len(read(url, certificate=trusted)[1]) >= 15
            for doubted in (str(tmp_path / "other.pem"), None):
                source, frames, _ = read(url, certificate=doubted)
                assert not frames
                assert "certificate is not trusted (self" in str(source.lost)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        assert read(camera)[1]


def test_frames_are_skipped_when_they_are_not_taken_in_time(monkeypatch):
    monkeypatch.setattr(connection, "MAX_LAG_SECONDS", 0.4)
    data = transport_stream(counting(500), 25)
    chunks = [data[at : at + len(data) // 100] for at in range(0, len(data), len(data) // 100)]
    with web(in_turn(paced(chunks, 0.025))) as host:
        source, frames, _ = read(f"http://{host}/", pause=0.02)
    seen = numbers(frames)
    assert seen == sorted(set(seen))
    assert len(seen) + source.connection.skipped == 500
    assert len(seen) < 300 < seen[-1]
    np.testing.assert_allclose([frame.time for frame in frames], np.divide(seen, 25), atol=0.05)


def test_a_rate_that_changes_within_a_connection_is_a_break():
    slow = [frame._replace(number=3 * frame.number) for frame in counting(30)]
    data, stop = transport_stream([*slow, *counting(400, 90)], 30), threading.Event()
    with web(in_turn(data)) as host:
        source = LiveSource(Address(f"http://{host}/", 5.0), "it", stop)
        rates = [round(source.fps) for batch in source.batches(0, print, 0) if not batch]
    assert rates == [10, 30]


def test_a_hurried_source_fills_no_batch():
    with web(in_turn(transport_stream(counting(40), 10))) as host:
        source, sizes = LiveSource(Address(f"http://{host}/", 5.0), "it", threading.Event()), []
        for batch in source.batches(0.45, print, 0):
            sizes.append(len(batch))
            source.hurried = len(sizes) in (2, 3)
    assert sizes[:5] == [5, 5, 1, 1, 5]


@pytest.mark.parametrize("first_stamp", [100, 0])
def test_a_local_camera_is_read_and_its_loss_reported(first_stamp, monkeypatch):
    class Capture:
        def __init__(self, index):
            self.frames, self.stamp = counting(20), first_stamp - 100

        def read(self):
            frame, self.stamp = next(self.frames, None), self.stamp + 100
            return bool(frame), frame and frame.image

        def get(self, what):
            return 10 if what == cv2.CAP_PROP_FPS else self.stamp

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    source, frames, _ = read("0")
    assert (numbers(frames), source.fps) == (list(range(20)), 10)
    assert all(one.time < other.time for one, other in pairwise(frames))
    assert str(source.lost) == "camera 0 gives no picture"


@pytest.mark.parametrize(
    ("codec", "options"),
    [("h264", {}), ("h264", {"tune": "film", "bf": "2"}), ("hevc", {}), ("mjpeg", {})],
)
def test_a_clip_is_h264_from_a_key_frame_before_its_start(codec, options, tmp_path):
    tape = Tape(codec)
    if codec == "mjpeg":
        sent = [(None, cv2.imencode(".jpg", f.image)[1].tobytes(), True) for f in counting(200)]
    else:
        encoder = {"h264": "libx264", "hevc": "libx265"}[codec]
        packets = encoded(counting(200), 10, encoder, **options)
        sent = [(stamp, bytes(packet), packet.is_keyframe) for stamp, packet in packets]
    for number, (stamp, data, key) in enumerate(sent):
        tape.time, tape.keep_from = number / 10, 10.5
        tape.add(data, stamp, key)
    assert 10 <= tape.cut(0, 99).packets[0].time <= 10.5
    write_cutting(tmp_path / "clip.mp4", tape.cut(12.05, 14.95), 10, SIZE)
    with av.open(tmp_path / "clip.mp4") as file:
        assert file.streams.video[0].codec_context.name == "h264"
        frames = list(file.decode())
    assert [number_of(f.to_ndarray(format="bgr24")) for f in frames] == list(range(120, 150))
    np.testing.assert_allclose(np.diff([frame.time for frame in frames]), 0.1, atol=1e-3)
    copied = sent[125][1][-200:] in (tmp_path / "clip.mp4").read_bytes()
    assert copied == (codec == "h264")
