// Writes down the calls that decide synchronization, for tests/proof/capture.py to make sense of.
//
// A call is a JSON list of its name and rows of numbers, followed by a comma. While recording, a timeline seems to stand
// at the last value that the host waited for: the slowest GPU that the specification allows, and the same in every run.
#include "driver.h"
#include <stdio.h>
#define DEPTH RECORDER

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool recording;
static char *text;
static size_t length, capacity;
static struct { VkSemaphore semaphore; uint64_t value; } awaited[64];

EXPORT void discrete_record(bool yes) {
  pthread_mutex_lock(&lock);
  recording = yes;
  length = 0;
  memset(awaited, 0, sizeof awaited);
  pthread_mutex_unlock(&lock);
}
// What was written since the last call. It stays valid until the next.
EXPORT const char *discrete_take_log(void) {
  static char *taken;
  pthread_mutex_lock(&lock);
  free(taken);
  taken = strndup(text ?: "", length);
  length = 0;
  pthread_mutex_unlock(&lock);
  return taken;
}

#define PRINT(...) \
  do { \
    if (capacity - length < 64) text = realloc(text, capacity = 2 * capacity + 4096); \
    length += sprintf(text + length, __VA_ARGS__); \
  } while (0)
static bool open_call(const char *name) {
  if (!recording) return false;
  pthread_mutex_lock(&lock);
  PRINT("[\"%s\"", name);
  return true;
}
static bool close_call(void) {
  PRINT("],");
  pthread_mutex_unlock(&lock);
  return false;
}
static void row(const uint64_t *numbers, size_t count) {
  PRINT(",[");
  EACH(number, numbers, count) PRINT(number == numbers ? "%lld" : ",%lld", (long long)*number);
  PRINT("]");
}
#define LOG(name) for (bool open = open_call(name); open; open = close_call())
#define ROW(...) row((uint64_t[]){__VA_ARGS__}, LENGTH(((uint64_t[]){__VA_ARGS__})))
#define ID(handle) (uint64_t)(handle)
#define EXTENT(e) (e).width, (e).height, (e).depth
#define RANGE(r) (r).aspectMask, (r).baseMipLevel, (int)(r).levelCount, (r).baseArrayLayer, (int)(r).layerCount
#define LAYERS(s) (s).aspectMask, (s).mipLevel, 1, (s).baseArrayLayer, (int)(s).layerCount

// ---- Objects

#define CREATES(name, Info, Kind, ...) \
  HOOK(VkResult, name, VkDevice device, const Info *info, const VkAllocationCallbacks *a, Kind *out) { \
    VkResult result = next_##name(device, info, a, out); \
    if (result == VK_SUCCESS) LOG(#name) { __VA_ARGS__; } \
    return result; \
  }
CREATES(AllocateMemory, VkMemoryAllocateInfo, VkDeviceMemory, ROW(ID(*out), info->memoryTypeIndex != 0))
CREATES(CreateBuffer, VkBufferCreateInfo, VkBuffer, ROW(ID(*out), info->size, info->sharingMode))
CREATES(CreateBufferView, VkBufferViewCreateInfo, VkBufferView, ROW(ID(*out), ID(info->buffer), info->offset, info->range))
CREATES(CreateImage, VkImageCreateInfo, VkImage,
        ROW(ID(*out), info->format, EXTENT(info->extent), info->mipLevels, info->arrayLayers, info->sharingMode))
CREATES(CreateImageView, VkImageViewCreateInfo, VkImageView, ROW(ID(*out), ID(info->image), RANGE(info->subresourceRange)))
CREATES(CreateSwapchainKHR, VkSwapchainCreateInfoKHR, VkSwapchainKHR,
        ROW(ID(*out), info->imageFormat, info->imageExtent.width, info->imageExtent.height, 1, 1, 1, info->imageSharingMode))
CREATES(CreateShaderModule, VkShaderModuleCreateInfo, VkShaderModule, ROW(ID(*out));
        EACH(word, info->pCode, info->codeSize / 4) PRINT(word == info->pCode ? ",[%u" : ",%u", *word);
        PRINT("]"))
CREATES(CreateSemaphore, VkSemaphoreCreateInfo, VkSemaphore, ROW(ID(*out));
        EACH(slot, awaited, LENGTH(awaited)) if (slot->semaphore == *out) slot->value = 0)

CREATES(CreateAccelerationStructureKHR, VkAccelerationStructureCreateInfoKHR, VkAccelerationStructureKHR,
        ROW(ID(*out), ID(info->buffer), info->offset, info->size, info->type))

HOOK(void, DestroyAccelerationStructureKHR, VkDevice device, VkAccelerationStructureKHR it, const VkAllocationCallbacks *a) {
  LOG("DestroyAccelerationStructureKHR") ROW(ID(it));
  next_DestroyAccelerationStructureKHR(device, it, a);
}
HOOK(VkDeviceAddress, GetAccelerationStructureDeviceAddressKHR, VkDevice device, const VkAccelerationStructureDeviceAddressInfoKHR *info) {
  VkDeviceAddress address = next_GetAccelerationStructureDeviceAddressKHR(device, info);
  LOG("GetAccelerationStructureDeviceAddressKHR") ROW(ID(info->accelerationStructure), address);
  return address;
}
HOOK(VkDeviceAddress, GetBufferDeviceAddress, VkDevice device, const VkBufferDeviceAddressInfo *info) {
  VkDeviceAddress address = next_GetBufferDeviceAddress(device, info);
  LOG("GetBufferDeviceAddress") ROW(ID(info->buffer), address);
  return address;
}
HOOK(VkResult, BindBufferMemory, VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
  LOG("BindBufferMemory") ROW(ID(buffer), ID(memory), offset);
  return next_BindBufferMemory(device, buffer, memory, offset);
}
HOOK(void, DestroyBuffer, VkDevice device, VkBuffer buffer, const VkAllocationCallbacks *a) {
  LOG("DestroyBuffer") ROW(ID(buffer));
  next_DestroyBuffer(device, buffer, a);
}
HOOK(void, DestroyImage, VkDevice device, VkImage image, const VkAllocationCallbacks *a) {
  if (image) LOG("DestroyImage") ROW(ID(image));
  next_DestroyImage(device, image, a);
}
HOOK(VkResult, GetSwapchainImagesKHR, VkDevice device, VkSwapchainKHR chain, uint32_t *count, VkImage *images) {
  VkResult result = next_GetSwapchainImagesKHR(device, chain, count, images);
  if (images) LOG("GetSwapchainImagesKHR") {
    ROW(ID(chain));
    row((uint64_t *)images, *count);
  }
  return result;
}

// ---- Pipelines and descriptors

HOOK(VkResult, CreateComputePipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
     const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *a, VkPipeline *out) {
  VkResult result = next_CreateComputePipelines(device, cache, count, infos, a, out);
  for (uint32_t i = 0; i < count; i++) LOG("CreateComputePipelines") ROW(ID(out[i]), ID(infos[i].stage.module));
  return result;
}
static bool writes_stencil(VkStencilOpState s) { return s.writeMask && (s.failOp || s.passOp || s.depthFailOp); }
HOOK(VkResult, CreateGraphicsPipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
     const VkGraphicsPipelineCreateInfo *infos, const VkAllocationCallbacks *a, VkPipeline *out) {
  VkResult result = next_CreateGraphicsPipelines(device, cache, count, infos, a, out);
  EACH(info, infos, count) LOG("CreateGraphicsPipelines") {
    const VkPipelineDepthStencilStateCreateInfo none = {0}, *z = info->pDepthStencilState ?: &none;
    uint64_t blended = 0, vertex_buffers = 0;
    if (info->pColorBlendState)
      for (uint32_t i = 0; i < info->pColorBlendState->attachmentCount; i++)
        blended |= info->pColorBlendState->pAttachments[i].blendEnable << i;
    EACH(input, info->pVertexInputState->pVertexAttributeDescriptions, info->pVertexInputState->vertexAttributeDescriptionCount)
      vertex_buffers |= 1ull << input->binding;
    ROW(ID(out[info - infos]), vertex_buffers, blended, z->depthTestEnable, z->depthTestEnable && z->depthWriteEnable,
        z->stencilTestEnable, z->stencilTestEnable && (writes_stencil(z->front) || writes_stencil(z->back)));
    EACH(stage, info->pStages, info->stageCount) ROW(stage->stage, ID(stage->module));
  }
  return result;
}
HOOK(VkResult, CreateRayTracingPipelinesKHR, VkDevice device, VkDeferredOperationKHR later, VkPipelineCache cache, uint32_t count,
     const VkRayTracingPipelineCreateInfoKHR *infos, const VkAllocationCallbacks *a, VkPipeline *out) {
  VkResult result = next_CreateRayTracingPipelinesKHR(device, later, cache, count, infos, a, out);
  EACH(info, infos, count) LOG("CreateRayTracingPipelinesKHR") {
    ROW(ID(out[info - infos]));
    EACH(stage, info->pStages, info->stageCount) ROW(ID(stage->module));
  }
  return result;
}
HOOK(VkResult, AllocateDescriptorSets, VkDevice device, const VkDescriptorSetAllocateInfo *info, VkDescriptorSet *out) {
  VkResult result = next_AllocateDescriptorSets(device, info, out);
  LOG("AllocateDescriptorSets") row((uint64_t *)out, info->descriptorSetCount);
  return result;
}
HOOK(void, UpdateDescriptorSets, VkDevice device, uint32_t count, const VkWriteDescriptorSet *writes, uint32_t copy_count,
     const VkCopyDescriptorSet *copies) {
  LOG("UpdateDescriptorSets") EACH(w, writes, count) for (uint32_t i = 0; i < w->descriptorCount; i++) {
    ROW(ID(w->dstSet), w->dstBinding, w->dstArrayElement + i, w->descriptorType);
    if (w->descriptorType <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) ROW(ID(w->pImageInfo[i].imageView), w->pImageInfo[i].imageLayout);
    else if (w->descriptorType <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) ROW(ID(w->pTexelBufferView[i]));
    else if (w->descriptorType == VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR)
      ROW(ID(((VkWriteDescriptorSetAccelerationStructureKHR *)w->pNext)->pAccelerationStructures[i]));
    else ROW(ID(w->pBufferInfo[i].buffer), w->pBufferInfo[i].offset, w->pBufferInfo[i].range);
  }
  next_UpdateDescriptorSets(device, count, writes, copy_count, copies);
}

// ---- Commands: the first row is the command buffer

HOOK(VkResult, BeginCommandBuffer, VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
  LOG("BeginCommandBuffer") ROW(ID(commands));
  return next_BeginCommandBuffer(commands, info);
}
#define COMMAND(name, parameters, arguments, ...) \
  HOOK(void, Cmd##name, VkCommandBuffer commands SPREAD parameters) { \
    LOG("Cmd" #name) { ROW(ID(commands)); __VA_ARGS__; } \
    next_Cmd##name(commands SPREAD arguments); \
  }

#define MASKS(b) b->srcStageMask, b->srcAccessMask, b->dstStageMask, b->dstAccessMask
#define FAMILIES_OF(b) (int)b->srcQueueFamilyIndex, (int)b->dstQueueFamilyIndex
COMMAND(PipelineBarrier2, (, const VkDependencyInfo *d), (, d),
        EACH(b, d->pMemoryBarriers, d->memoryBarrierCount) ROW(MASKS(b));
        EACH(b, d->pBufferMemoryBarriers, d->bufferMemoryBarrierCount) ROW(MASKS(b), FAMILIES_OF(b), ID(b->buffer), b->offset, b->size);
        EACH(b, d->pImageMemoryBarriers, d->imageMemoryBarrierCount)
          ROW(MASKS(b), FAMILIES_OF(b), ID(b->image), RANGE(b->subresourceRange), b->oldLayout, b->newLayout))

// A transfer has a row for its source and one for its destination, region after region.
#define BYTES(buffer, offset, size) ROW(ID(buffer), offset, size)
#define PITCHED(buffer, r) ROW(ID(buffer), r->bufferOffset, r->bufferRowLength, r->bufferImageHeight)
#define BOX(image, layout, layers, ...) ROW(ID(image), layout, LAYERS(layers), __VA_ARGS__)
#define PLACED(extent, offset) EXTENT(extent), (offset).x, (offset).y, (offset).z
#define LOW(c, axis) (c[0].axis < c[1].axis ? c[0].axis : c[1].axis)
#define CORNERS(c) abs(c[1].x - c[0].x), abs(c[1].y - c[0].y), abs(c[1].z - c[0].z), LOW(c, x), LOW(c, y), LOW(c, z)
#define MOVES(name, Region, ends, end_names, last, last_name, ...) \
  COMMAND(name, (, SPREAD ends, uint32_t n, const Region *regions SPREAD last), (, SPREAD end_names, n, regions SPREAD last_name), \
          EACH(r, regions, n) { __VA_ARGS__; })
#define IMAGES (VkImage src, VkImageLayout from, VkImage dst, VkImageLayout to)
MOVES(CopyBuffer, VkBufferCopy, (VkBuffer src, VkBuffer dst), (src, dst), (), (),
         BYTES(src, r->srcOffset, r->size); BYTES(dst, r->dstOffset, r->size))
MOVES(CopyBufferToImage, VkBufferImageCopy, (VkBuffer src, VkImage dst, VkImageLayout to), (src, dst, to), (), (),
         PITCHED(src, r); BOX(dst, to, r->imageSubresource, PLACED(r->imageExtent, r->imageOffset)))
MOVES(CopyImageToBuffer, VkBufferImageCopy, (VkImage src, VkImageLayout from, VkBuffer dst), (src, from, dst), (), (),
         BOX(src, from, r->imageSubresource, PLACED(r->imageExtent, r->imageOffset)); PITCHED(dst, r))
MOVES(CopyImage, VkImageCopy, IMAGES, (src, from, dst, to), (), (),
         BOX(src, from, r->srcSubresource, PLACED(r->extent, r->srcOffset));
         BOX(dst, to, r->dstSubresource, PLACED(r->extent, r->dstOffset)))
MOVES(ResolveImage, VkImageResolve, IMAGES, (src, from, dst, to), (), (),
         BOX(src, from, r->srcSubresource, PLACED(r->extent, r->srcOffset));
         BOX(dst, to, r->dstSubresource, PLACED(r->extent, r->dstOffset)))
MOVES(BlitImage, VkImageBlit, IMAGES, (src, from, dst, to), (, VkFilter filter), (, filter),
         BOX(src, from, r->srcSubresource, CORNERS(r->srcOffsets)); BOX(dst, to, r->dstSubresource, CORNERS(r->dstOffsets)))

COMMAND(FillBuffer, (, VkBuffer b, VkDeviceSize at, VkDeviceSize size, uint32_t word), (, b, at, size, word), BYTES(b, at, size))
COMMAND(UpdateBuffer, (, VkBuffer b, VkDeviceSize at, VkDeviceSize size, const void *data), (, b, at, size, data), BYTES(b, at, size))
#define CLEAR(Kind) \
  COMMAND(Clear##Kind##Image, \
          (, VkImage image, VkImageLayout layout, const VkClear##Kind##Value *value, uint32_t n, const VkImageSubresourceRange *ranges), \
          (, image, layout, value, n, ranges), EACH(r, ranges, n) ROW(ID(image), layout, RANGE(*r)))
CLEAR(Color) CLEAR(DepthStencil)

COMMAND(BindPipeline, (, VkPipelineBindPoint point, VkPipeline pipeline), (, point, pipeline), ROW(point, ID(pipeline)))
COMMAND(BindDescriptorSets,
        (, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first, uint32_t n, const VkDescriptorSet *sets,
         uint32_t offset_count, const uint32_t *offsets),
        (, point, layout, first, n, sets, offset_count, offsets),
        ROW(point, first); row((uint64_t *)sets, n); EACH(offset, offsets, offset_count) ROW(*offset))
COMMAND(PushConstants, (, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t at, uint32_t size, const void *data),
        (, layout, stages, at, size, data), const uint32_t *words = data;
        if (size >= 32) ROW(words[0], words[2] | (uint64_t)words[3] << 32, words[6], words[4] | (uint64_t)words[5] << 32, words[7]))
COMMAND(BindIndexBuffer, (, VkBuffer b, VkDeviceSize at, VkIndexType type), (, b, at, type),
        ROW(ID(b), at, type == VK_INDEX_TYPE_UINT16 ? 2 : 4))
COMMAND(BindVertexBuffers, (, uint32_t first, uint32_t n, const VkBuffer *b, const VkDeviceSize *at), (, first, n, b, at),
        for (uint32_t i = 0; i < n; i++) ROW(first + i, ID(b[i]), at[i], 0))
COMMAND(BindVertexBuffers2,
        (, uint32_t first, uint32_t n, const VkBuffer *b, const VkDeviceSize *at, const VkDeviceSize *sizes, const VkDeviceSize *strides),
        (, first, n, b, at, sizes, strides),
        for (uint32_t i = 0; i < n; i++) ROW(first + i, ID(b[i]), at[i], sizes ? sizes[i] : 0))

COMMAND(Dispatch, (, uint32_t x, uint32_t y, uint32_t z), (, x, y, z))
COMMAND(DispatchIndirect, (, VkBuffer b, VkDeviceSize at), (, b, at), BYTES(b, at, sizeof(VkDispatchIndirectCommand)))
COMMAND(Draw, (, uint32_t n, uint32_t instances, uint32_t first, uint32_t first_instance), (, n, instances, first, first_instance))
COMMAND(DrawIndexed, (, uint32_t n, uint32_t instances, uint32_t first, int32_t base, uint32_t first_instance),
        (, n, instances, first, base, first_instance), ROW(first, n))
#define RECORDS(Record) BYTES(b, at, n ? (n - 1) * stride + sizeof(Record) : 0)
#define INDIRECT(name, suffix) \
  COMMAND(name##suffix, (, VkBuffer b, VkDeviceSize at, uint32_t n, uint32_t stride), (, b, at, n, stride), \
          RECORDS(Vk##name##Command##suffix)) \
  COMMAND(name##Count##suffix, (, VkBuffer b, VkDeviceSize at, VkBuffer c, VkDeviceSize c_at, uint32_t n, uint32_t stride), \
          (, b, at, c, c_at, n, stride), RECORDS(Vk##name##Command##suffix); BYTES(c, c_at, 4))
INDIRECT(DrawIndirect, ) INDIRECT(DrawIndexedIndirect, ) INDIRECT(DrawMeshTasksIndirect, EXT)
COMMAND(DrawMeshTasksEXT, (, uint32_t x, uint32_t y, uint32_t z), (, x, y, z))

static void attachment(VkImageAspectFlags aspect, uint32_t index, const VkRenderingAttachmentInfo *a) {
  if (a && a->imageView)
    ROW(aspect, index, ID(a->imageView), a->imageLayout, a->loadOp, a->storeOp, a->resolveMode ? ID(a->resolveImageView) : 0,
        a->resolveImageLayout);
}
COMMAND(BeginRendering, (, const VkRenderingInfo *r), (, r),
        ROW(r->renderArea.extent.width, r->renderArea.extent.height, __builtin_popcount(r->viewMask) ?: r->layerCount);
        for (uint32_t i = 0; i < r->colorAttachmentCount; i++) attachment(VK_IMAGE_ASPECT_COLOR_BIT, i, &r->pColorAttachments[i]);
        attachment(VK_IMAGE_ASPECT_DEPTH_BIT, 0, r->pDepthAttachment);
        attachment(VK_IMAGE_ASPECT_STENCIL_BIT, 0, r->pStencilAttachment))
COMMAND(EndRendering, (), ())

// A build has a row of its structures and its scratch memory, and then an address and a size for each input.
USE(GetAccelerationStructureBuildSizesKHR)
static void build(const VkAccelerationStructureBuildGeometryInfoKHR *info, const VkAccelerationStructureBuildRangeInfoKHR *ranges) {
  uint32_t counts[info->geometryCount];
  for (uint32_t i = 0; i < info->geometryCount; i++) counts[i] = ranges[i].primitiveCount;
  VkAccelerationStructureBuildSizesInfoKHR sizes = {VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR};
  lavapipe_GetAccelerationStructureBuildSizesKHR(newest_device->handle, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, info, counts, &sizes);
  ROW(ID(info->dstAccelerationStructure), ID(info->srcAccelerationStructure), info->scratchData.deviceAddress,
      info->mode ? sizes.updateScratchSize : sizes.buildScratchSize);
  EACH(g, info->pGeometries, info->geometryCount) {
    uint64_t count = counts[g - info->pGeometries];
    const VkAccelerationStructureGeometryTrianglesDataKHR *t = &g->geometry.triangles;
    if (g->geometryType == VK_GEOMETRY_TYPE_INSTANCES_KHR) ROW(g->geometry.instances.data.deviceAddress, 64 * count);
    else if (g->geometryType == VK_GEOMETRY_TYPE_AABBS_KHR) ROW(g->geometry.aabbs.data.deviceAddress, g->geometry.aabbs.stride * count);
    else {
      ROW(t->vertexData.deviceAddress, t->maxVertex * t->vertexStride + 12);
      if (t->indexType != VK_INDEX_TYPE_NONE_KHR) ROW(t->indexData.deviceAddress, (t->indexType == VK_INDEX_TYPE_UINT16 ? 6 : 12) * count);
    }
  }
}
COMMAND(BuildAccelerationStructuresKHR,
        (, uint32_t n, const VkAccelerationStructureBuildGeometryInfoKHR *infos, const VkAccelerationStructureBuildRangeInfoKHR *const *ranges),
        (, n, infos, ranges), EACH(info, infos, n) build(info, ranges[info - infos]))
COMMAND(WriteAccelerationStructuresPropertiesKHR,
        (, uint32_t n, const VkAccelerationStructureKHR *handles, VkQueryType type, VkQueryPool pool, uint32_t first),
        (, n, handles, type, pool, first), row((uint64_t *)handles, n))
COMMAND(CopyAccelerationStructureKHR, (, const VkCopyAccelerationStructureInfoKHR *info), (, info), ROW(ID(info->src), ID(info->dst)))
typedef const VkStridedDeviceAddressRegionKHR *Records;
#define RECORDS(r) ROW(r->deviceAddress, r->size)
COMMAND(TraceRaysKHR, (, Records raygen, Records miss, Records hit, Records called, uint32_t x, uint32_t y, uint32_t z),
        (, raygen, miss, hit, called, x, y, z), RECORDS(raygen); RECORDS(miss); RECORDS(hit); RECORDS(called))

// ---- Queues and the host

HOOK(VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos, VkFence fence) {
  EACH(info, infos, count) LOG("QueueSubmit2") {
    ROW(((Queue *)queue)->family, info->waitSemaphoreInfoCount, info->commandBufferInfoCount);
    EACH(s, info->pWaitSemaphoreInfos, info->waitSemaphoreInfoCount) ROW(ID(s->semaphore), s->value, s->stageMask);
    EACH(c, info->pCommandBufferInfos, info->commandBufferInfoCount) ROW(ID(c->commandBuffer));
    EACH(s, info->pSignalSemaphoreInfos, info->signalSemaphoreInfoCount) ROW(ID(s->semaphore), s->value, s->stageMask);
  }
  return next_QueueSubmit2(queue, count, infos, fence);
}
HOOK(VkResult, AcquireNextImageKHR, VkDevice device, VkSwapchainKHR chain, uint64_t timeout, VkSemaphore semaphore,
     VkFence fence, uint32_t *index) {
  VkResult result = next_AcquireNextImageKHR(device, chain, timeout, semaphore, fence, index);
  if (result == VK_SUCCESS || result == VK_SUBOPTIMAL_KHR) LOG("AcquireNextImageKHR") ROW(ID(chain), *index, ID(semaphore));
  return result;
}
HOOK(VkResult, QueuePresentKHR, VkQueue queue, const VkPresentInfoKHR *info) {
  for (uint32_t i = 0; i < info->swapchainCount; i++) LOG("QueuePresentKHR") {
    ROW(ID(info->pSwapchains[i]), info->pImageIndices[i]);
    row((uint64_t *)info->pWaitSemaphores, info->waitSemaphoreCount);
  }
  return next_QueuePresentKHR(queue, info);
}

// The caller holds the lock.
static uint64_t *awaited_value(VkSemaphore semaphore) {
  EACH(slot, awaited, LENGTH(awaited))
    if (!slot->semaphore || slot->semaphore == semaphore) return slot->semaphore = semaphore, &slot->value;
  abort();
}
HOOK(VkResult, WaitSemaphores, VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
  if (recording && !timeout) {  // only a poll
    pthread_mutex_lock(&lock);
    bool reached = info->pValues[0] <= *awaited_value(info->pSemaphores[0]);
    pthread_mutex_unlock(&lock);
    if (!reached) return VK_TIMEOUT;
  }
  VkResult result = next_WaitSemaphores(device, info, timeout);
  bool waited_for_all = !(info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) || info->semaphoreCount == 1;
  if (result == VK_SUCCESS && waited_for_all) LOG("WaitSemaphores") for (uint32_t i = 0; i < info->semaphoreCount; i++) {
    uint64_t *value = awaited_value(info->pSemaphores[i]);
    if (*value < info->pValues[i]) *value = info->pValues[i];
    ROW(ID(info->pSemaphores[i]), *value);
  }
  return result;
}
HOOK(VkResult, GetSemaphoreCounterValue, VkDevice device, VkSemaphore semaphore, uint64_t *out) {
  if (!recording) return next_GetSemaphoreCounterValue(device, semaphore, out);
  pthread_mutex_lock(&lock);
  *out = *awaited_value(semaphore);
  pthread_mutex_unlock(&lock);
  return VK_SUCCESS;
}
HOOK(VkResult, InvalidateMappedMemoryRanges, VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
  LOG("InvalidateMappedMemoryRanges") EACH(r, ranges, count) ROW(ID(r->memory), r->offset, r->size);
  return next_InvalidateMappedMemoryRanges(device, count, ranges);
}
