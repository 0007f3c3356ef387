"""Motion in pictures: the foreground, optical flow and block features."""
