"""The page in real Chromium, opened from a file."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from tests.report.samples import FPS, benchmark, bumps, grey_ramp, scored, trained, write_clip
from vadjax.report.page import finished_clips, write_page

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAMES = ['<b>a "b" & c.mp4', "#1 100% sure? %41", "<!--<script>'\\", "入口 вход مدخل 🎥"]
NOTE = "</script><b>a note"
SETTLED = "video => video.readyState > 1 && !video.seeking"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A report with a video for each awkward name, in another place than it was written."""
    root = tmp_path_factory.mktemp("report")
    out, video, frame = root / "out", grey_ramp(root / "in.mp4", 60), np.arange(60)
    for rank, name in enumerate(NAMES):
        # The camera drops out for a minute before frame 30.
        results = scored(bumps(60, (10, 4), (45, 9 - rank)), frame / FPS + 60 * (frame >= 30))
        write_clip(out, name, results, video, truth=frame >= 40, notes=[NOTE])
    write_page(out, finished_clips(out), trained(clip=NOTE), benchmark(partial=True))
    return out.rename(root / "moved #2 50%")


@contextmanager
def opened(browser, out, **options):
    """Fails on any error in the console, and on any request that leaves the folder."""
    page, errors, requests = browser.new_page(**options), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((out / "report.html").as_uri())
    yield page
    page.close()
    assert not errors
    assert all(url.startswith((f"{out.as_uri()}/", "data:")) for url in requests)


def shown_frame(page):
    """The frame on screen, read from the grey of the sample video's corner."""
    import cv2

    video = page.locator("video")
    page.wait_for_function(SETTLED, arg=video.element_handle())
    picture = cv2.imdecode(np.frombuffer(video.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    height, width = picture.shape
    return pytest.approx(picture[height * 9 // 10, width * 3 // 4] / 4, abs=0.9)


def position(page):
    return int(page.get_attribute("#timeline", "aria-valuenow"))


def test_every_video_plays_and_every_name_stays_text(browser, moved):
    with opened(browser, moved) as page:
        assert page.locator("#clip-list b").all_text_contents() == NAMES
        for index, name in enumerate(NAMES):
            page.locator("#clip-list button").nth(index).click()
            assert (page.text_content("#clip-name"), page.text_content("#notes")) == (name, NOTE)
            assert shown_frame(page) == 45
            page.click("#play")
            page.wait_for_function("() => document.querySelector('video').ended")
            page.wait_for_selector("#timeline[aria-valuenow='59']")
            assert shown_frame(page) == 59


def test_a_click_on_an_alarm_jumps_there_and_explains_it(browser, moved):
    with opened(browser, moved) as page:
        assert page.text_content("#position").startswith("1:04.5 / 1:06.0")
        assert "labelled anomalous" in page.text_content("#cause")
        page.locator("#event-list button").first.click()
        assert shown_frame(page) == position(page) == 10
        cause = page.text_content("#cause")
        assert "Unusual shape" in cause and "track 7" in cause and "a false alarm" in cause
        observed, expected = (
            page.locator(f"#sketch .{kind}").bounding_box() for kind in ("observed", "expected")
        )
        assert expected["width"] / observed["width"] == pytest.approx(0.5, abs=0.1)

        box = page.locator("#timeline").bounding_box()
        page.click("#timeline", position={"x": box["width"] * 35.5 / 60, "y": 40})
        assert shown_frame(page) == position(page) == 35
        assert page.text_content("#position").startswith("1:03.5")


def test_the_keyboard_reaches_frames_alarms_and_clips(browser, moved):
    with opened(browser, moved) as page:
        for key, frame in [("p", 10), (".", 11), ("ArrowRight", 21), (",", 20), ("n", 45)]:
            page.keyboard.press(key)
            assert position(page) == frame
        page.keyboard.press("j")
        assert page.text_content("#clip-name") == NAMES[1]
        page.focus("#clip-list [aria-current]")
        page.keyboard.press("ArrowDown")
        assert page.text_content(":focus b") == page.text_content("#clip-name") == NAMES[2]
        page.keyboard.press("Space")
        page.wait_for_selector("#timeline[aria-valuenow='59']")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(browser, moved):
    with opened(
        browser, moved, viewport={"width": 360, "height": 740}, color_scheme="dark"
    ) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 22)"
        assert page.locator("#event-list").bounding_box()["height"] > 80


def test_a_hundred_clips_a_long_one_and_an_empty_one_without_video(browser, tmp_path):
    peaks = [(frame, 9 if frame == 20_000 else 5) for frame in range(100, 36_000, 100)]
    write_clip(tmp_path, "hour", scored(bumps(36_000, *peaks)))
    write_clip(tmp_path, "stream-0", None)
    for number in range(98):
        write_clip(tmp_path, f"gate-{number:02}", scored(bumps(300)))
    write_page(tmp_path, finished_clips(tmp_path), trained())
    with opened(browser, tmp_path, viewport={"width": 1280, "height": 800}) as page:
        assert page.locator("#clip-list button").count() == 100
        assert page.locator("#event-list button").count() == len(peaks)
        assert page.locator("#clips").bounding_box()["height"] < 800
        assert page.is_visible("#plan .chosen") and page.is_disabled("#play")
        assert position(page) == 20_000

        page.keyboard.press("n")
        assert page.text_content("#position").startswith("33:30.0 / 1:00:00.0")
        assert "33:30" in page.locator("#ticks span").all_text_contents()
        assert page.is_visible("#overview")

        page.fill("#filter", "STREAM")
        page.locator("#clip-list button:visible").click()
        assert page.text_content("#cause") == "Nothing scored"
        page.click("#timeline")
        for key in ["n", "+", "End", "Space"]:
            page.keyboard.press(key)
        assert position(page) == 0 and "NaN" not in page.inner_html("#clips")


def test_a_page_that_was_parted_from_its_video_says_so(browser, moved, tmp_path):
    shutil.copy(moved / "report.html", tmp_path)
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("#stage-note:has-text('The video is missing')")
    page.keyboard.press("p")
    assert position(page) == 10 and page.is_visible("#plan .chosen")
