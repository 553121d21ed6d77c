"""Waits for what other threads and processes do."""

import time


def until(look, expected=True):
    deadline = time.monotonic() + 20
    while (found := look()) != expected:
        assert time.monotonic() < deadline, f"{found} never became {expected}"
        time.sleep(0.002)
