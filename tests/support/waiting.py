import time


def until(condition, timeout=60, every=0.05):
    """The first true value of `condition()`. Deadlines are generous: they bound only failures."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s: {condition}"
        time.sleep(every)
    return value
