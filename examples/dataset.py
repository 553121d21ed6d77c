"""Renders a dataset: colour, depth, ids and the camera for each frame, and a video. It needs `pip install av`.

Nothing in the loop waits for the GPU or the disk until they are several frames behind, so all three work at once.
"""

import argparse
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import PIL.Image
from shapes import FAR, NEAR, Scene

import pumice

AHEAD = 8  # frames that may be on their way to the disk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default=Path("dataset"))
parser.add_argument("--frames", type=int, default=120)
parser.add_argument("--size", type=int, nargs=2, default=(640, 480))
options = parser.parse_args()
size = tuple(options.size)
options.folder.mkdir(parents=True, exist_ok=True)


def write_files(index, camera, color, depth, ids):
    stem = options.folder / f"{index:05}"
    PIL.Image.fromarray(color.result()).save(f"{stem}_color.png", compress_level=1)
    PIL.Image.fromarray(ids.result().astype(np.uint16)).save(f"{stem}_ids.png", compress_level=1)
    np.save(f"{stem}_depth.npy", NEAR * FAR / (FAR - depth.result() * (FAR - NEAR)))  # along the camera's axis
    np.savetxt(f"{stem}_camera.txt", camera)


def write_video(color):
    video.mux(track.encode(color and av.VideoFrame.from_ndarray(color.result(), "rgb24")))


with (
    pumice.Device() as gpu,
    av.open(options.folder / "video.mp4", "w") as video,
    ThreadPoolExecutor() as writers,
    ThreadPoolExecutor(1) as encoder,  # which keeps the frames in order
):
    track = video.add_stream("h264", 30, {"preset": "veryfast"}, width=size[0], height=size[1])
    scene, jobs, start = Scene(gpu), deque(), time.perf_counter()
    for frame in gpu.frames(count=options.frames, in_flight=3):
        scene.yaw = 2 * np.pi * frame.index / options.frames
        with frame.commands() as cmd:
            scene.draw(cmd, size)
            color, depth, ids = cmd.read(scene.color, channels="rgb"), cmd.read(scene.depth), cmd.read(scene.ids)
        jobs.append(writers.submit(write_files, frame.index, scene.camera(size), color, depth, ids))
        jobs.append(encoder.submit(write_video, color))
        while len(jobs) > 2 * AHEAD:
            jobs.popleft().result()
    for job in [*jobs, encoder.submit(write_video, None)]:  # None ends the video
        job.result()
    print(f"Wrote {options.frames} frames to {options.folder} in {time.perf_counter() - start:.1f} s.")
