"""What `Device.stats` reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pumice.submission.submitter import Submitter
from pumice.vulkan.allocator import LARGEST_SPARE, HeapUse


@dataclass(frozen=True)
class Stats:
    """What a device holds, and what it has done since it was made."""

    objects: Mapping[str, int]
    """Live Vulkan objects, by kind."""
    heaps: tuple[HeapUse, ...]
    allocations: int
    """Live VkDeviceMemory objects."""
    staging_bytes: int
    """Memory allocated for uploads, which stays within the budget."""
    barriers: int
    """Calls of vkCmdPipelineBarrier2."""
    submits: int
    """Calls of vkQueueSubmit2."""
    planning: float
    """Seconds that submits have spent on scheduling and tracking."""


def take_stats(submitter: Submitter) -> Stats:
    """After freeing all that is no longer in use."""
    submitter.retirement.retire()
    submitter.downloads.finish(False)
    for queue in submitter.queues:
        queue.query_pools.clear()
    submitter.allocator.trim(LARGEST_SPARE, False)
    stats = Stats.__new__(Stats)
    vars(stats).update(  # a frozen class's __init__ would be a third of the call
        objects=submitter.context.objects(),
        heaps=submitter.allocator.heaps(),
        allocations=submitter.context.allocations,
        staging_bytes=submitter.staging.pool.size,
        barriers=submitter.barriers,
        submits=submitter.submits,
        planning=submitter.planner.seconds,
    )
    return stats
