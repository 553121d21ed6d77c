"""Each module has a class `Library`: making one opens the device, `name` names it and `wait()` idles it.

Its other methods are named after rows. Each takes a job, does its set-up, and yields the ways to time.
"""
