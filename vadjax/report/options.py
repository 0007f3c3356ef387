"""How a report's videos are drawn."""

from typing import NamedTuple


class ReportOptions(NamedTuple):
    """`anonymize` draws what moves on a plain ground, with no pixel from the camera."""

    video: bool = True
    anonymize: bool = False
