"""What a user might write. `routes.py` has mypy check it against an installed wheel; it is never run."""

from concurrent.futures import Future
from typing import Any, assert_type

import numpy as np

import pumice

Array = np.ndarray[Any, np.dtype[Any]]

with pumice.Device() as gpu:
    buffer, image = gpu.buffer(64), gpu.image((8, 8))
    assert_type(buffer, pumice.Buffer)
    assert_type(buffer[:16], pumice.Buffer)
    assert_type((buffer.size, buffer.name, buffer.shape), tuple[int, str | None, tuple[int, ...]])
    assert_type(buffer.read(), Array)
    assert_type(buffer.read_async(), Future[Array])
    assert_type(buffer.view("r32_uint"), pumice.TexelView)
    assert_type(image.view(mip=0).region((0, 0), (4, 4)), pumice.Region)
    with buffer.map() as mapped, buffer.cuda() as memory:
        assert_type(mapped, Array)
        assert_type(memory.pointer, int)
    bindings = gpu.graphics("a.vert", "a.frag").bind(photo=image)
    assert_type(bindings, pumice.Bindings)
    with gpu.commands() as cmd, cmd.timer() as timer, cmd.render(image) as p:
        assert_type(cmd, pumice.Commands)
        assert_type(p, pumice.Pass)
        assert_type(timer.seconds, float)
        assert_type(cmd.ticket, pumice.Ticket | None)
        p.draw(bindings, 3, vertices=buffer)
    assert_type(gpu.submit(cmd).done, bool)
    for frame in gpu.frames(count=1):
        assert_type(frame.commands(), pumice.Commands)

    # Each of these is an error, or else --strict finds its comment unused.
    cmd.copy("buffer", image)  # type: ignore[arg-type]
    cmd.write(3, b"")  # type: ignore[arg-type]
    cmd.dispatch(bindings, group=1)  # type: ignore[call-arg]
    p.draw(buffer, 3)  # type: ignore[arg-type]
    p.draw(bindings, 1.5)  # type: ignore[arg-type]
    p.draw(bindings, 3, vertices=image)  # type: ignore[arg-type]
    cmd.blit(image, image, flip=True)  # type: ignore[arg-type]
    buffer.reed()  # type: ignore[attr-defined]
