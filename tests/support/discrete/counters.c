// Running totals of barriers, submits and allocations, and the live objects of each device.
#include "driver.h"
#define DEPTH COUNTERS

Counters counters;
static Device *last_ignored;

#define AS_NAME(name) #name " "
EXPORT const char *discrete_counter_names(void) { return COUNTER_NAMES(AS_NAME); }
EXPORT const char *discrete_object_names(void) { return OBJECT_KINDS(AS_NAME) OTHER_KINDS(AS_NAME); }
EXPORT long discrete_counter(int index) { return ((atomic_long *)&counters)[index]; }
EXPORT void discrete_reset_counters(void) { counters = (Counters){0}; }
EXPORT void discrete_ignore_earlier_devices(void) { last_ignored = newest_device; }
EXPORT long discrete_objects(int index) {
  long total = 0;
  for (Device *d = newest_device; d != last_ignored; d = d->older) total += ((atomic_long *)&d->objects)[index];
  return total;
}

// ---- Objects

#define CREATES(name, Kind, Info) \
  HOOK(VkResult, name, VkDevice device, const Info *info, const VkAllocationCallbacks *a, Vk##Kind *out) { \
    VkResult result = next_##name(device, info, a, out); \
    device_of(device)->objects.Kind += result == VK_SUCCESS; \
    return result; \
  }
#define DESTROYS(name, Kind) \
  HOOK(void, name, VkDevice device, Vk##Kind handle, const VkAllocationCallbacks *a) { \
    device_of(device)->objects.Kind -= handle != VK_NULL_HANDLE; \
    next_##name(device, handle, a); \
  }
#define LIVES(Kind) CREATES(Create##Kind, Kind, Vk##Kind##CreateInfo) DESTROYS(Destroy##Kind, Kind)
OBJECT_KINDS(LIVES)
CREATES(CreateSwapchainKHR, SwapchainKHR, VkSwapchainCreateInfoKHR) DESTROYS(DestroySwapchainKHR, SwapchainKHR)
CREATES(CreateAccelerationStructureKHR, AccelerationStructureKHR, VkAccelerationStructureCreateInfoKHR)
DESTROYS(DestroyAccelerationStructureKHR, AccelerationStructureKHR)
DESTROYS(FreeMemory, DeviceMemory) DESTROYS(DestroyPipeline, Pipeline)

#define CREATES_PIPELINES(Kind) \
  HOOK(VkResult, Create##Kind##Pipelines, VkDevice device, VkPipelineCache cache, uint32_t count, \
       const Vk##Kind##PipelineCreateInfo *infos, const VkAllocationCallbacks *a, VkPipeline *out) { \
    VkResult result = next_Create##Kind##Pipelines(device, cache, count, infos, a, out); \
    EACH(pipeline, out, count) device_of(device)->objects.Pipeline += *pipeline != VK_NULL_HANDLE; \
    return result; \
  }
CREATES_PIPELINES(Compute) CREATES_PIPELINES(Graphics)
HOOK(VkResult, CreateRayTracingPipelinesKHR, VkDevice device, VkDeferredOperationKHR later, VkPipelineCache cache, uint32_t count,
     const VkRayTracingPipelineCreateInfoKHR *infos, const VkAllocationCallbacks *a, VkPipeline *out) {
  VkResult result = next_CreateRayTracingPipelinesKHR(device, later, cache, count, infos, a, out);
  EACH(pipeline, out, count) device_of(device)->objects.Pipeline += *pipeline != VK_NULL_HANDLE;
  return result;
}

HOOK(VkResult, AllocateMemory, VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *a,
     VkDeviceMemory *out) {
  VkResult result = next_AllocateMemory(device, info, a, out);
  device_of(device)->objects.DeviceMemory += result == VK_SUCCESS;
  counters.allocations += result == VK_SUCCESS;
  return result;
}
HOOK(VkResult, CreateDevice, VkPhysicalDevice gpu, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *a,
     VkDevice *out) {
  VkResult result = next_CreateDevice(gpu, info, a, out);
  if (result == VK_SUCCESS) device_of(*out)->objects.Device++;
  return result;
}
HOOK(void, DestroyDevice, VkDevice device, const VkAllocationCallbacks *a) {
  if (device) device_of(device)->objects.Device--;
  next_DestroyDevice(device, a);
}

// ---- Queues

HOOK(VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos, VkFence fence) {
  atomic_long *submits[FAMILIES] = {&counters.graphics_submits, &counters.compute_submits, &counters.transfer_submits};
  ++*submits[((Queue *)queue)->family];
  return next_QueueSubmit2(queue, count, infos, fence);
}
HOOK(VkResult, QueuePresentKHR, VkQueue queue, const VkPresentInfoKHR *info) {
  counters.presents++;
  return next_QueuePresentKHR(queue, info);
}
HOOK(VkResult, QueueWaitIdle, VkQueue queue) {
  counters.idle_waits++;
  return next_QueueWaitIdle(queue);
}
HOOK(VkResult, DeviceWaitIdle, VkDevice device) {
  counters.idle_waits++;
  return next_DeviceWaitIdle(device);
}

// ---- Barriers

#define COUNT_MASKS(b) \
  counters.all_commands_masks += !!((b->srcStageMask | b->dstStageMask) & VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT)
#define COUNT_MASKS_AND_OWNERS(b) \
  ({ COUNT_MASKS(b); counters.ownership_barriers += b->srcQueueFamilyIndex != b->dstQueueFamilyIndex; })
HOOK(void, CmdPipelineBarrier2, VkCommandBuffer commands, const VkDependencyInfo *d) {
  counters.barrier_calls++;
  counters.memory_barriers += d->memoryBarrierCount;
  counters.buffer_barriers += d->bufferMemoryBarrierCount;
  counters.image_barriers += d->imageMemoryBarrierCount;
  EACH(b, d->pMemoryBarriers, d->memoryBarrierCount) COUNT_MASKS(b);
  EACH(b, d->pBufferMemoryBarriers, d->bufferMemoryBarrierCount) COUNT_MASKS_AND_OWNERS(b);
  EACH(b, d->pImageMemoryBarriers, d->imageMemoryBarrierCount) {
    COUNT_MASKS_AND_OWNERS(b);
    counters.general_layouts += b->newLayout == VK_IMAGE_LAYOUT_GENERAL;
  }
  next_CmdPipelineBarrier2(commands, d);
}

HOOK(void, CmdBuildAccelerationStructuresKHR, VkCommandBuffer commands, uint32_t count,
     const VkAccelerationStructureBuildGeometryInfoKHR *infos, const VkAccelerationStructureBuildRangeInfoKHR *const *ranges) {
  counters.build_calls++;
  next_CmdBuildAccelerationStructuresKHR(commands, count, infos, ranges);
}
HOOK(void, CmdClearColorImage, VkCommandBuffer commands, VkImage image, VkImageLayout layout,
     const VkClearColorValue *color, uint32_t count, const VkImageSubresourceRange *ranges) {
  counters.color_clears++;
  next_CmdClearColorImage(commands, image, layout, color, count, ranges);
}
HOOK(void, CmdResolveImage, VkCommandBuffer commands, VkImage src, VkImageLayout src_layout, VkImage dst,
     VkImageLayout dst_layout, uint32_t count, const VkImageResolve *regions) {
  counters.resolves++;
  next_CmdResolveImage(commands, src, src_layout, dst, dst_layout, count, regions);
}
