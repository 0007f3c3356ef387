from collections import Counter

import numpy as np
import pytest
from pycocotools import mask as rle

from vadjax.core.errors import InputError
from vadjax.tracks.mot import read_tracks, tracked_length, write_mot, write_mots

SIZE = (120, 80)
MOT = "1,7,10,20,30,40,1,-1,-1,-1\n1,9,50.5,5,8,16.25,1,-1,-1,-1\n3,7,12,20,30,40,1,-1,-1,-1\n"


def read(tmp_path, text, dropped=None):
    path = tmp_path / "clip.txt"
    path.write_bytes(text.encode())
    return read_tracks(path, SIZE, Counter() if dropped is None else dropped)


def mots_row(frame, track, kind, mask):
    counts = rle.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    return f"{frame} {track} {kind} {SIZE[1]} {SIZE[0]} {counts}\n"


def disc(x=40, y=30, radius=20):
    down, across = np.mgrid[: SIZE[1], : SIZE[0]]
    return np.hypot(across - x, down - y) <= radius


@pytest.mark.parametrize(
    "text",
    [
        MOT,
        "\ufeff" + MOT.replace("\n", "\r\n\r\n"),
        MOT.replace(",", " "),
        MOT.replace(",", "\t"),
        MOT.replace(",", ", "),
        MOT.replace(",", ";").replace(".", ","),
        MOT.replace(",1,-1,-1,-1", ""),
        MOT.replace(",1,-1,-1,-1", ",person").replace(",", ";"),
        "Frame,ID,Left,Top,Width,Height,conf,x,y,z\n" + MOT,
        "".join(reversed(MOT.splitlines(keepends=True))),
    ],
)
def test_mot_boxes_as_people_save_them(tmp_path, text):
    tracks = read(tmp_path, text)
    assert (tracks.frame.tolist(), tracks.track.tolist()) == ([0, 0, 2], [7, 9, 7])
    assert tracks.box.tolist() == [[10, 20, 40, 60], [50.5, 5, 58.5, 21.25], [12, 20, 42, 60]]
    assert tracks.outline.shape == (3, 0, 2)


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,x1,y1,x2,y2\n3,7,30,20,60,60",
        "frame,id,x0,y0,x1,y1\n3,7,30,20,60,60",
        "x_min,y_min,x_max,y_max,confidence,tracker_id,frame_index\n30,20,60,60,0.5,7,3",
        "Frame;Track ID;x_center;y_center;Width;Height\n3;7;45;40;30;40",
        "frame,id,cx,cy,w,h,conf,x,y,z\n3,7,45,40,30,40,1,5,5,0",
        "frame,id,bb_left,bb_top,bb_width,bb_height\n3,7,30,20,30,40",
        "frame,id,cx,cy,w,h\n-,-,px,px,px,px\n3,7,45,40,30,40",
        "frame,id,x,y,w,h\n3,7,30,20,30,40",
        ",frame,id,left,top,width,height\n0,3,7,30,20,30,40",
        "frame,id,cx,cy,w,h\n3,7,0.375,0.5,0.25,0.5",
        "frame,id,x1,y1,x2,y2\n3,7,0.25,0.25,0.5,0.75",
    ],
)
def test_boxes_are_read_as_the_header_says(tmp_path, text):
    tracks = read(tmp_path, text)
    assert (tracks.frame.tolist(), tracks.track.tolist()) == ([2], [7])
    assert tracks.box.tolist() == [[30, 20, 60, 60]]
    assert tracked_length(tmp_path / "clip.txt") == 3


@pytest.mark.parametrize(
    ("names", "ends", "classes"),
    [
        ("", ["1,1,1", "1,3,0.5", "0,3,1"], ["person", "car"]),
        ("", ["1,-1,-1,-1", "0,-1,-1,-1"], ["person"]),
        ("", ["0,-1,-1,-1"] * 2, ["person"] * 2),
        ("", ["0.9,0,-1", "0,2,-1"], ["person", "class 2"]),
        ("", ["0.9,1,-1,-1", "nan,3,-1,-1"], ["person", "class 3"]),
        ("", ["1,12,40,0", "1,13,40,0"], ["person"] * 2),
        ("", ["Pedestrian", "bus"], ["person", "bus"]),
        ("", ["0.9,tracked", "0.9,lost"], ["person"] * 2),
        ("class_id,class_name,ignore", ["0,person,0", "16,dog,0", "2,car,1"], ["person", "dog"]),
    ],
)
def test_flagged_rows_are_counted_and_classes_are_kept(tmp_path, names, ends, classes):
    head = f"frame,id,left,top,width,height,{names}\n" if names else ""
    rows = "".join(f"1,{track},50,50,5,9,{end}\n" for track, end in enumerate(ends))
    assert read(tmp_path, head + rows, dropped := Counter()).category.tolist() == classes
    assert dropped == Counter({"flagged to be ignored": len(ends) - len(classes)})


@pytest.mark.parametrize("lacking", ["-1", "-1.0", "", "None", "nan"])
def test_a_row_with_no_id_is_dropped_and_counted(tmp_path, lacking):
    row = f"2,{lacking},1,1,5,5,1,-1,-1,-1\n"
    assert read(tmp_path, row + MOT + row, dropped := Counter()).track.tolist() == [7, 9, 7]
    assert dropped == {"no track id": 2}


@pytest.mark.parametrize("row", [",1,0,0,5,5\n", mots_row("", 1, 2, disc())], ids=["mot", "mots"])
def test_a_file_with_a_frame_0_counts_from_0(tmp_path, row):
    assert read(tmp_path, f"0{row}4{row}").frame.tolist() == [0, 4]
    assert tracked_length(tmp_path / "clip.txt") == 5


@pytest.mark.parametrize(("text", "rows"), [("", 0), ("1,1,0,0,5,5", 1)])
def test_no_rows_and_one_row(tmp_path, text, rows):
    assert len(read(tmp_path, text)) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-1,1,0,0,5,5\n", "line 1: the frame is negative"),
        ("frame,id,a,b,c,d\n1,1,0,0,5,5\n", "has the columns frame, id, a, b, c, d; name"),
        ("frame,id,cx,cy,x2,y2\n1,1,0,0,5,5\n", "has the columns"),
        ("1,1,10,20,40,60\n2,1,15,20,45,60\n", "seems to hold two corners"),
        ("1,1,.5,.5,.1,.2\n", "shares of the frame"),
        ("frame,id,x,y,w,h\n1,1,.5,.5,.1,.2\n", "shares of the frame"),
        ("1,1,0,0,5,5\n2,-1,0,0,5,5\n3,x,0,0,5,5\n", "line 3: 'x' is not a number"),
        ("1,-1,0,0,5,5\n", "detections, not tracks"),
        ("1,1,0,0,5,5\n1,1,9,9,5,5\n", "line 2: this track already"),
        ("1.5,1,0,0,5,5\n", "whole numbers"),
        ("1e12,1,0,0,5,5\n", "whole numbers"),
        ("1,1,0,0,-5,5\n", "negative"),
        ("1,1,0,0,5,nan\n", "NaN"),
        (mots_row(1, 1, 2, disc()).replace(" 80 120 ", " 120 80 "), "not the clip's"),
        (mots_row(1, 1, 2, disc())[:-9], "not valid run-length code"),
        (mots_row(1, 1, 2, disc())[:-1] + "PPP3", "not valid run-length code"),
        (mots_row(1, 1, 2, disc()) + "2 1 2 80\n", "line 2: a MOTS row"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
def test_mots_masks_are_traced(tmp_path, separator):
    rows = [(2, 2001, 2, disc()), (1, 1001, 1, disc(90, 60, 9)), (1, 10000, 10, disc())]
    text = "".join(mots_row(*row) for row in [*rows, (2, 2002, 2, disc(radius=-1))])
    tracks = read(tmp_path, text.replace(" ", separator), dropped := Counter())
    assert tracks.category.tolist() == ["car", "person"]
    assert tracks.box.tolist() == [[81, 51, 100, 70], [20, 10, 61, 51]]
    radii = np.hypot(*(tracks.outline[1] + tracks.box[1, :2] - (40, 30)).T)
    assert 19 <= radii.min() <= radii.max() <= 20.05
    assert dropped == {"empty box": 1, "flagged to be ignored": 1}


def test_exports_read_back(tmp_path):
    tracks = read(tmp_path, mots_row(1, 4, 2, disc()) + mots_row(5, 6, 1, disc(110, 70)))
    write_mot(tmp_path / "boxes.txt", tracks)
    assert (tmp_path / "boxes.txt").read_text().splitlines() == [
        "1,4,20.00,10.00,41.00,41.00,1,-1,-1,-1",
        "5,6,90.00,50.00,30.00,30.00,1,-1,-1,-1",
    ]
    write_mots(tmp_path / "masks.txt", tracks, SIZE)
    *head, counts = (tmp_path / "masks.txt").read_text().splitlines()[1].split()
    assert head == ["5", "6", "1", "80", "120"]
    np.testing.assert_array_equal(rle.decode({"size": [80, 120], "counts": counts}), disc(110, 70))
