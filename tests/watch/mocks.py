"""Small servers on loopback that behave as cameras and webhooks do, well or badly."""

import io
import re
import socketserver
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np

from vadjax.video.frame import Frame

SIZE = (96, 64)


def counting(count, first=0, size=SIZE):
    """Frames that show their number, in binary, beside noise."""
    rng = np.random.default_rng(first)
    for number in range(first, first + count):
        image = rng.integers(90, 160, (*size[::-1], 1), np.uint8).repeat(3, axis=2)
        image[:16, :96] = 255 * (number >> np.arange(12) & 1).repeat(8)[:, None]
        yield Frame(number, 0.0, image)


def number_of(image):
    return int((image[8, 4:96:8, 0] > 128) @ 2 ** np.arange(12))


def transport_stream(frames, fps, audio_seconds=0):
    """MPEG-TS with a key frame a second, stamped by the frames' numbers."""
    data, frames = io.BytesIO(), list(frames)
    with av.open(data, "w", format="mpegts") as file:
        options = {"preset": "ultrafast", "crf": "20", "g": str(fps)}
        video = file.add_stream("libx264", rate=fps, options=options)
        video.codec_context.height, video.codec_context.width = frames[0].image.shape[:2]
        audio = file.add_stream("mp2", rate=16_000, layout="mono") if audio_seconds else None
        for frame in frames:
            picture = av.VideoFrame.from_ndarray(frame.image, "bgr24")
            picture.pts = frame.number
            file.mux(video.encode(picture))
        file.mux(video.encode(None))
        for second in range(audio_seconds):
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 16_000), np.int16), "s16", "mono")
            sound.sample_rate, sound.pts = 16_000, 16_000 * second
            file.mux(audio.encode(sound))
    return data.getvalue()


@contextmanager
def _serving(server, tls):
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.daemon_threads, server.handle_error = True, lambda *_: None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def web(answer, tls=None):
    """`answer` takes a request, and gives a status, bytes, or chunks of them. Yields host:port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            given = answer(self)
            self.send_response(given if isinstance(given, int) else 200)
            if given == 401 and "login" in self.path:
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if "mjpg" in self.path:
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            if not isinstance(given, int):
                for chunk in [given] if isinstance(given, bytes) else given:
                    self.wfile.write(chunk)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler), tls) as port:
        yield f"127.0.0.1:{port}"


def in_turn(*answers, then=503):
    left = list(answers)
    return lambda _: left.pop(0) if left else then


@contextmanager
def rtsp(packets, title=b"camera", extra=b"", codec=b"H264", tls=None):
    """Sends the H.264 packets to each client, inside its connection, and then drops it."""
    description = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=%b\r\nt=0 0\r\n%b" % (title, extra)
    description += b"m=video 0 RTP/AVP 96\r\na=rtpmap:96 %b/90000\r\na=control:v\r\n" % codec

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b"")):
                body = description if request.startswith(b"DESCRIBE") else b""
                self.wfile.write(
                    b"RTSP/1.0 200 OK\r\nCSeq: %b\r\nSession: 1\r\nContent-Length: %d\r\n"
                    b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n%b"
                    % (re.search(rb"CSeq: (\d+)", request)[1], len(body), body)
                )
                if request.startswith(b"PLAY"):
                    return self.play()
            return None

        def play(self):
            count = 0
            for moment, packet in packets:
                units = [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]]
                for unit in units:
                    count, last = count + 1, unit is units[-1]
                    head = struct.pack(
                        "!BBHII", 128, 96 + 128 * last, count, round(9e4 * moment), 1
                    )
                    self.wfile.write(struct.pack("!cBH", b"$", 0, 12 + len(unit)) + head + unit)

    with _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler), tls) as port:
        yield f"rtsp{'s' * bool(tls)}://127.0.0.1:{port}/"
