// Memory is poisoned when new, and a type that isn't coherent is seen through a copy that only flush and invalidate update.
#include "driver.h"
#define DEPTH HARDWARE

#define FOR_BUFFERS device_of(device)->buffer_types
#define FOR_IMAGES device_of(device)->image_types
#define REQUIREMENTS(name, Query, Answer, field, types) \
  HOOK(void, name, VkDevice device, Query query, Answer *answer) { \
    next_##name(device, query, answer); \
    answer->field = types; \
  }
#define REQUIREMENTS2(name, Query, types) \
  REQUIREMENTS(name, const Query *, VkMemoryRequirements2, memoryRequirements.memoryTypeBits, types)
REQUIREMENTS(GetBufferMemoryRequirements, VkBuffer, VkMemoryRequirements, memoryTypeBits, FOR_BUFFERS)
REQUIREMENTS(GetImageMemoryRequirements, VkImage, VkMemoryRequirements, memoryTypeBits, FOR_IMAGES)
REQUIREMENTS2(GetBufferMemoryRequirements2, VkBufferMemoryRequirementsInfo2, FOR_BUFFERS)
REQUIREMENTS2(GetDeviceBufferMemoryRequirements, VkDeviceBufferMemoryRequirements, FOR_BUFFERS)
REQUIREMENTS2(GetImageMemoryRequirements2, VkImageMemoryRequirementsInfo2, FOR_IMAGES)
REQUIREMENTS2(GetDeviceImageMemoryRequirements, VkDeviceImageMemoryRequirements, FOR_IMAGES)

typedef struct Memory {
  struct Memory *next;
  VkDeviceMemory handle;
  VkDeviceSize size;
  VkMemoryType type;
  char *bytes, *cache;
} Memory;
static Memory *memories;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static Memory **link_to(VkDeviceMemory handle) {
  Memory **link = &memories;
  while (*link && (*link)->handle != handle) link = &(*link)->next;
  return link;
}
static Memory *memory_of(VkDeviceMemory handle) {
  pthread_mutex_lock(&lock);
  Memory *memory = *link_to(handle);
  pthread_mutex_unlock(&lock);
  return memory;
}

USE(MapMemory) USE(UnmapMemory)

HOOK(VkResult, AllocateMemory, VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *a,
     VkDeviceMemory *out) {
  VkDeviceSize size = info->allocationSize;
  VkMemoryType type = device_of(device)->memory.memoryTypes[info->memoryTypeIndex];
  int heap = type.heapIndex;
  VkDeviceSize *used = &device_of(device)->heap_used[heap];
  VkMemoryAllocateInfo plain = *info;
  plain.memoryTypeIndex = 0;
  pthread_mutex_lock(&lock);
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (*used + size <= reported_nth("heap", heap)) result = next_AllocateMemory(device, &plain, a, out);
  if (result == VK_SUCCESS) {
    Memory *m = malloc(sizeof *m);
    *m = (Memory){memories, *out, size, type};
    lavapipe_MapMemory(device, *out, 0, VK_WHOLE_SIZE, 0, (void **)&m->bytes);
    lavapipe_UnmapMemory(device, *out);  // lavapipe's memory is plain host memory, so the pointer stays good
    memset(m->bytes, 0xCD, size);
    bool mappable = type.propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    if (mappable && !(type.propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
      m->cache = memset(aligned_alloc(256, (size + 255) & ~255ull), 0xAB, size);
    memories = m;
    atomic_long *peak = heap ? &counters.peak_host_bytes : &counters.peak_device_bytes;
    if ((long)(*used += size) > *peak) *peak = *used;
  }
  pthread_mutex_unlock(&lock);
  return result;
}
HOOK(void, FreeMemory, VkDevice device, VkDeviceMemory handle, const VkAllocationCallbacks *a) {
  pthread_mutex_lock(&lock);
  Memory **link = link_to(handle), *m = *link;
  if (m) {
    *link = m->next;
    device_of(device)->heap_used[m->type.heapIndex] -= m->size;
    free(m->cache);
    free(m);
  }
  pthread_mutex_unlock(&lock);
  next_FreeMemory(device, handle, a);
}
HOOK(VkResult, MapMemory, VkDevice device, VkDeviceMemory handle, VkDeviceSize offset, VkDeviceSize size,
     VkMemoryMapFlags flags, void **out) {
  Memory *m = memory_of(handle);
  if (!(m->type.propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)) return VK_ERROR_MEMORY_MAP_FAILED;
  *out = (m->cache ?: m->bytes) + offset;
  return VK_SUCCESS;
}

static VkResult move_ranges(uint32_t count, const VkMappedMemoryRange *ranges, bool flush) {
  EACH(r, ranges, count) {
    Memory *m = memory_of(r->memory);
    VkDeviceSize size = r->size > m->size - r->offset ? m->size - r->offset : r->size;
    if (m->cache) memcpy((flush ? m->bytes : m->cache) + r->offset, (flush ? m->cache : m->bytes) + r->offset, size);
  }
  return VK_SUCCESS;
}
HOOK(VkResult, FlushMappedMemoryRanges, VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
  return move_ranges(count, ranges, true);
}
HOOK(VkResult, InvalidateMappedMemoryRanges, VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
  return move_ranges(count, ranges, false);
}
