import numpy as np
import pytest

from vadjax.metrics.frames import smooth


def test_shape_annotations_are_checked_in_tests():
    with pytest.raises(TypeError, match="raw is ndarray"):
        smooth(np.zeros((3, 3)), 0.0)
