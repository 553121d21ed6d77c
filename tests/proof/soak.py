"""The long run of random programs on the simulated GPU.

    python3 dev.py run env -C tests python -m proof.soak 100000

Every program runs on lavapipe, is compared with the model, and has its stream put through the checker. Each batch has a
new device, with other options, lags and features. Some programs keep to one queue, and are also checked to be tight.
"""

import argparse
import gc
import os
import sys
import time
import traceback
from collections import Counter

import pumice
from proof.programs import Rig
from proof.stream import BarrierCall, Command
from proof.tight import assert_tight
from support import discrete

BATCH = 1000
LAGS = [(0, 0, 0), (0, 0.1, 0.2), (0.2, 0, 0.1), (0, 0, 0), (0.1, 0.2, 0)]
HIDDEN = [(), (), (), (), (), ("separateDepthStencilLayouts",), ("robustBufferAccess2",)]


def run_batch(control, first, stop, validate, totals):
    """Runs programs on one device, to the end of the batch or the first fault, and returns the next seed."""
    batch = first // BATCH
    reorder, hidden = batch % 4 != 3, HIDDEN[batch % len(HIDDEN)]
    control.reset()
    control.lag(*LAGS[batch % len(LAGS)])
    control.hide(*hidden)
    rig = Rig(control, lambda: pumice.Device(discrete.ADAPTER, reorder=reorder, validate=validate))
    try:
        with rig.gpu:
            for seed in range(first, min((batch + 1) * BATCH, stop)):
                totals["programs"] += 1
                plain = seed % 20 == 0 and reorder and not hidden
                extras = {
                    "rays": seed % 7 == 0,
                    "tabled": seed % 3 == 1 and not plain and "robustBufferAccess2" not in hidden,
                }
                program, events = rig.run(seed, plain=plain, ragged=not validate, **extras)
                totals["commands"] += sum(type(event) is Command for event in events)
                totals["barrier calls"] += sum(type(event) is BarrierCall for event in events)
                if plain:
                    with program.explained():
                        totals["tight programs"] += 1
                        totals["calls removed in turn"] += assert_tight(events)
        assert control.objects() == {}
    except Exception:
        traceback.print_exc()
        totals["faults"] += 1
    totals["releases and acquires"] += control.counters()["ownership_barriers"]
    return seed + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int, help="how many programs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--validate", action="store_true", help="also run the Khronos layer, which is slower")
    options = parser.parse_args()
    os.environ["LP_NUM_THREADS"] = "0"  # on images this small, lavapipe's threads cost more than they do
    if not discrete.install():
        sys.exit("The simulated GPU needs lavapipe and the Vulkan headers.")

    gc.set_threshold(20_000)
    control, totals = discrete.Control(), Counter(faults=0)
    seed, stop = options.first, options.first + options.count
    while seed < stop:
        seed = run_batch(control, seed, stop, options.validate, totals)
        counts = ", ".join(f"{count:,} {name}" for name, count in totals.items())
        print(f"{time.process_time():6.0f} s of CPU  {counts}", flush=True)
    sys.exit(bool(totals["faults"]))


if __name__ == "__main__":
    main()
