"""Waits for what other threads and processes do."""

import time


def until(look, expected=True, patience=20):
    deadline = time.monotonic() + patience
    while (found := look()) != expected:
        assert time.monotonic() < deadline, f"{found} never became {expected}"
        time.sleep(0.002)
