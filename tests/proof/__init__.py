"""Proof that the barriers are right, from outside: nothing here uses Pumice's tracker or its tables.

stream.py     what a queue is given: commands, barriers and semaphores
checker.py    the specification's rules, applied to a stream
tight.py      that no barrier call could be left out
capture.py    the stream that Pumice really emitted, from the simulated driver's log
spirv.py      what shaders read and write
model.py      buffers and images as numpy bytes
kernels.py    shaders, each with its numpy twin
scene.py      random resources and parts of them
commands.py   random commands
structures.py the capture of acceleration structures and rays
rays.py       random builds and traces
tables.py     random tables, and commands that go through them or through pointers
cases.py      rare orders of those and of replays, written out
programs.py   random programs, and the rig that checks them
soak.py       the long run
mutants.py    faults put into the tracker, which the checker must find
"""
