"""The clock and the pace, on a square whose true place in time is known."""

import numpy as np
import pytest

from vadjax.video.clock import Clock
from vadjax.video.frame import Frame
from vadjax.video.pace import Pace, step_rate

GROUND = np.random.default_rng(0).integers(90, 110, (96, 160, 1), np.uint8).repeat(3, axis=2)


def scene(seconds, noise=None):
    """A square that goes round the middle of the picture."""
    image = GROUND.copy()
    x, y = round(68 + 35 * np.cos(seconds)), round(36 + 22 * np.sin(seconds))
    image[y : y + 24, x : x + 24] = 250
    return image if noise is None else image + noise.integers(0, 5, image.shape, np.uint8)


def clocked(stamps, shown, fps, noise=None, ignore=()):
    """The frames, the notes, and the longest that a frame waited."""
    clock, frames, wait = Clock(fps, ignore), [], 0.0
    for stamp, what in zip(stamps, shown, strict=True):
        frames += clock.push(stamp, what if np.ndim(what) else scene(what, noise))
        wait = max(wait, stamp - stamps[len(frames)] if len(frames) < len(stamps) else 0, 0)
    frames += clock.flush()
    assert [frame.number for frame in frames] == list(range(len(stamps)))
    assert (np.diff([frame.time for frame in frames]) > 0).all()
    return frames, " ".join(clock.notes), wait


def assert_steps(frames, taken, tolerance, spared=0.0):
    """Speeds are measured over the steps between pictures, so those must be right."""
    new = [not frame.repeat for frame in frames]
    time, taken = np.array([frame.time for frame in frames])[new], np.array(taken)[new]
    wrong = np.abs(np.diff(time) / np.diff(taken) - 1) > tolerance
    assert wrong.mean() <= spared
    assert np.ptp(time - taken) < 0.3


def test_even_stamps_pass_untouched_and_at_once():
    stamps = (np.arange(90) / 29.97).round(3)
    frames, notes, wait = clocked(stamps, 3 * stamps, 29.97)
    assert ([frame.time for frame in frames], notes) == (stamps.tolist(), "")
    assert not any(frame.repeat or frame.cut for frame in frames)
    assert wait < 0.04


def on_arrival(taken, pattern):
    generator, order = np.random.default_rng(1), np.arange(len(taken)) * 1e-4
    if pattern == "jitter":
        return np.maximum.accumulate(taken + generator.exponential(0.05, len(taken))) + order
    if pattern == "stall":
        return np.where((taken >= 4) & (taken < 4.9), 4.9 + (taken - 4.9) / 6, taken)
    if pattern == "early":
        return (taken + 1e-6) // 0.6 * 0.6 + order
    arrivals = np.cumsum(generator.uniform(0.1, 0.9, 400))
    return arrivals[np.searchsorted(arrivals, taken)] + order


@pytest.mark.parametrize("fps", [5, 12, 30])
@pytest.mark.parametrize("pattern", ["jitter", "stall", "early", "bursts"])
def test_frames_stamped_on_arrival_get_even_times(fps, pattern):
    taken = np.arange(12 * fps) / fps
    frames, notes, wait = clocked(on_arrival(taken, pattern), taken * fps / 10, fps)
    assert_steps(frames, taken, 0.15, spared=0.02)
    assert "false timestamps" in notes
    assert not any(frame.cut for frame in frames)
    assert wait < 2


@pytest.mark.parametrize("pattern", [None, "jitter", "bursts"])
@pytest.mark.parametrize("gap", [2, 60])
def test_a_gap_stays_and_cuts_the_footage(pattern, gap):
    taken = np.r_[np.arange(60) / 10, gap + 6 + np.arange(60) / 10]
    stamps = on_arrival(taken, pattern) if pattern else taken
    frames, notes, _ = clocked(stamps, taken, 10)
    assert [frame.number for frame in frames if frame.cut] == [60]
    assert frames[60].time - frames[59].time == pytest.approx(gap + 0.1, abs=0.5)
    assert "has no frames at 5.9 s" in notes or pattern


@pytest.mark.parametrize(("first", "second"), [(10, 30), (30, 10), (10, 1)])
def test_a_rate_that_changes_is_believed(first, second):
    taken = np.r_[np.arange(4 * first) / first, 4 + np.arange(6 * second) / second]
    frames, notes, _ = clocked(taken, 2 * taken, first)
    np.testing.assert_allclose([frame.time for frame in frames], taken)
    assert not any(frame.cut for frame in frames)
    assert "changes its frame rate" in notes


@pytest.mark.parametrize(("first", "second"), [(10, 25), (25, 10)])
def test_a_rate_that_changes_under_jitter_is_followed(first, second):
    taken = np.r_[np.arange(8 * first) / first, 8 + np.arange(8 * second) / second]
    frames, _, _ = clocked(on_arrival(taken, "jitter"), 2 * taken, first)
    time = np.array([frame.time for frame in frames])
    assert np.ptp(time - taken) < 0.5
    assert np.mean(np.abs(np.diff(time) / np.diff(taken) - 1) > 0.25) < 0.1


def test_lost_frames_keep_their_neighbours_true_stamps():
    taken = np.flatnonzero(np.random.default_rng(0).random(120) > 0.25) / 10
    frames, notes, _ = clocked(taken, taken, 10)
    np.testing.assert_allclose([frame.time for frame in frames], taken)
    assert "false" not in notes


@pytest.mark.parametrize(("real", "stored"), [(10, 25), (25, 30), (7.5, 30), (2, 25), (10, 15)])
def test_repeats_are_marked_and_pictures_evenly_spaced(real, stored):
    stamps = np.arange(8 * stored) / stored
    taken = np.floor(stamps * real + 1e-9) / real
    frames, notes, _ = clocked(stamps, taken * real / 6, stored, np.random.default_rng(0))
    assert [frame.repeat for frame in frames][stored:] == (np.diff(taken) == 0)[
        stored - 1 :
    ].tolist()
    assert_steps(frames[stored:], taken[stored:], 0.1, spared=0.02)
    assert notes.startswith("repeats a picture") and "false" not in notes


def test_a_freeze_is_told_and_the_jump_after_it_is_cut():
    stamps = np.arange(120) / 10
    frames, notes, _ = clocked(stamps, np.where((stamps > 3) & (stamps < 9), 3, stamps), 10)
    assert "froze at 3.0 s, for 5.9 s" in notes
    assert frames[90].cut


def test_a_freeze_shows_through_an_ignored_clock_and_in_an_empty_scene():
    stamps, noise = np.arange(80) / 10, np.random.default_rng(0)
    ticking = [scene(min(stamp, 3)) for stamp in stamps]
    for number, image in enumerate(ticking):
        image[:8, :30] = 255 * (number // 5 % 2)
    assert "froze at 3.0" in clocked(stamps, ticking, 10, ignore=((0, 0, 0.2, 0.1),))[1]
    empty = [scene(0, noise) for _ in range(31)]
    assert "froze at 3.0" in clocked(stamps, empty + empty[-1:] * 49, 10)[1]


@pytest.mark.parametrize("noise", [None, np.random.default_rng(0)])
def test_a_scene_at_rest_is_not_frozen(noise):
    stamps = np.arange(100) / 10
    slowing = 3 - np.clip(3 - stamps, 0, None) ** 2 / 3
    leaving = [GROUND.copy() for _ in stamps]
    for number, image in enumerate(leaving):
        image[30:60, 7 * number : 7 * number + 20] = 250
    for shown in (np.zeros(100), slowing, leaving):
        frames, notes, _ = clocked(stamps, shown, 10, noise)
        assert "froze" not in notes
        assert not any(frame.cut for frame in frames)


def paced(times, source, scene_fps):
    pace = Pace(step_rate(source, scene_fps))
    steps = [step for time in times for step in pace.push(Frame(0, time, GROUND))]
    assert [step.number for step in steps] == list(range(pace.steps))
    return steps, pace.fps


@pytest.mark.parametrize(("source", "stride"), [(4, 1), (10, 1), (15, 1), (25, 2), (29.97, 3)])
def test_a_steady_source_is_thinned_by_a_whole_stride(source, stride):
    times = (np.arange(3000) / source).round(3)
    steps, fps = paced(times, source, 10)
    assert ([step.time for step in steps], fps) == (times[::stride].tolist(), source / stride)


@pytest.mark.parametrize("later", [2, 7, 12, 25, 30])
def test_the_steps_keep_their_rate_when_the_sources_changes(later):
    steps, _ = paced(np.r_[np.arange(50) / 10, 5 + np.arange(20 * later) / later], 10, 10)
    assert np.abs([step.time - step.number / 10 for step in steps]).max() < 0.1
    assert any(step.repeat for step in steps) == (later < 10)


def test_a_gap_is_not_filled_and_a_cut_is_not_thinned_away():
    pace = Pace(10)
    frames = [Frame(0, time, GROUND, cut=time in (1 / 30, 60)) for time in (0, 1 / 30, 0.1, 60)]
    steps = [(step.time, step.cut) for frame in frames for step in pace.push(frame)]
    assert steps == [(0, False), (0.1, True), (60, True)]
