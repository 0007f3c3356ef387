"""Which frames of a source are measured, so that methods see one steady rate."""

import math

from vadjax.video.frame import Frame

_RATE_TOLERANCE = 0.1
_LONGEST_FILL_SECONDS = 2.6


def step_rate(source_fps: float, scene_fps: float) -> float:
    """A whole stride keeps the steps even, and none longer than optical flow met in training."""
    return source_fps / max(int(source_fps / scene_fps + _RATE_TOLERANCE), 1)


class Pace:
    """Turns a clock's frames into steps, whatever the source's rate is or becomes.

    Pictures that come too quickly are left out. Where they come too slowly, repeats fill in.

    Attributes:
        fps: Steps a second.
        steps: How many there have been. The latest stands for the frame last pushed.
    """

    def __init__(self, fps: float, fills: bool = True) -> None:
        self.fps = fps
        self.steps, self._fills = 0, fills
        self._last: Frame | None = None
        self._due = self._seen = -math.inf
        self._cut = False

    def push(self, frame: Frame) -> list[Frame]:
        """The steps that this frame brings, numbered on from those before."""
        if frame.repeat:
            return []
        period, last = 1 / self.fps, self._last
        # A picture is taken if the next one would be further from the time that is due.
        step = frame.time - self._seen
        slack = step / 2 if step < 0.8 * period else 0.75 * period
        self._seen, self._cut = frame.time, self._cut or frame.cut
        if frame.time < self._due - slack:
            return []
        late, steps = frame.time - self._due, []
        if last is None or late > _LONGEST_FILL_SECONDS or (frame.cut and late > period):
            self._due = frame.time
        elif missed := int(late / period + 0.4):
            self._due += missed * period
            for count in range(1, missed * self._fills + 1):
                time = last.time + (frame.time - last.time) * count / (missed + 1)
                steps.append(
                    last._replace(number=last.number + count, time=time, repeat=True, cut=False)
                )
        self._last = frame._replace(number=self.steps + len(steps), cut=self._cut)
        self._due, self._cut, self.steps = self._due + period, False, self._last.number + 1
        return [*steps, self._last]
