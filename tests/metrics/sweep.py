"""RBDC and TBDC by the reference algorithm: one step of both curves for every detection."""

from collections import defaultdict

import numpy as np


def overlap(one, other):
    width = max(min(one[2], other[2]) - max(one[0], other[0]) + 1, 0)
    height = max(min(one[3], other[3]) - max(one[1], other[1]) + 1, 0)
    areas = sum((box[2] - box[0] + 1) * (box[3] - box[1] + 1) for box in (one, other))
    return width * height / (areas - width * height)


def swept_criteria(detections, truth, frames):
    """Rows are (clip, frame, box, score) and (clip, frame, box, track). Ties keep their order."""
    in_frame, lengths = defaultdict(list), defaultdict(int)
    for region, (clip, frame, box, track) in enumerate(truth):
        in_frame[clip, frame].append((region, box, (clip, track)))
        lengths[clip, track] += 1
    found, hits, false, points = set(), dict.fromkeys(lengths, 0), 0, [(0, 0, 0)]
    for clip, frame, box, _ in sorted(detections, key=lambda row: -row[3]):
        matched = [row for row in in_frame[clip, frame] if overlap(box, row[1]) >= 0.1]
        false += not matched
        for region, _, track in matched:
            hits[track] += region not in found
            found.add(region)
        tracks = sum(hits[track] / length >= 0.1 for track, length in lengths.items())
        points.append((false / frames, len(found) / len(truth), tracks / len(lengths)))
    points = [point for point in points if point[0] <= 1]
    x, regions, tracks = np.array([*points, (1, *points[-1][1:])]).T
    return np.trapezoid(regions, x), np.trapezoid(tracks, x)
