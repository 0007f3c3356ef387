import threading

import pytest

from vadjax.core.threads import ahead, behind


def test_ahead_keeps_the_order_makes_little_in_advance_and_closes_its_source():
    made, threads = [], threading.active_count()

    def numbers():
        try:
            for number in range(100):
                made.append(number)
                yield number
        finally:
            made.append("closed")

    items = ahead(numbers(), 3)
    assert [next(items) for _ in range(5)] == [0, 1, 2, 3, 4]
    items.close()
    assert made[-1] == "closed"
    assert len(made) <= 5 + 3 + 1
    assert threading.active_count() <= threads


def test_ahead_raises_after_the_items_that_came_before_the_error():
    items = ahead((1 / number for number in (1, 2, 0, 4)), 8)
    assert [next(items), next(items)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_behind_ends_with_every_call_done_in_order():
    done = []
    with behind(done.append, 2) as call:
        for number in range(50):
            call(number)
            assert len(done) >= number - 1
    assert done == list(range(50))


def test_behind_passes_on_an_error_of_its_last_call():
    with pytest.raises(ZeroDivisionError), behind(lambda number: 1 / number, 2) as call:
        call(0)
