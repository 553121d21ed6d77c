// What the device says of itself. By default that is three queue families, three memory types and harsh limits.
#include "driver.h"
#include <stddef.h>
#include <stdio.h>
#define DEPTH HARDWARE

// ---- The report: " key=value" pairs, of which the first for each key counts

static const char defaults[] =
    " deviceType=2 minUniformBufferOffsetAlignment=256 minStorageBufferOffsetAlignment=256"
    " minTexelBufferOffsetAlignment=256 nonCoherentAtomSize=256 bufferImageGranularity=4096"
    " maxMemoryAllocationCount=4096 maxPushConstantsSize=128 families=3 transferGranularity=1"
    " minAccelerationStructureScratchOffsetAlignment=256 shaderGroupBaseAlignment=64"
    " heaps=2 heap0=0x100000000 heap1=0x200000000 types=3 type0=0x1 type1=0x10006 type2=0x1000A"
    // These would lift the rules that this driver is here to enforce, or report lavapipe's one heap.
    " VK_KHR_unified_image_layouts=0 VK_KHR_maintenance9=0 VK_EXT_host_image_copy=0 VK_EXT_external_memory_host=0"
    " VK_EXT_memory_budget=0 VK_KHR_map_memory2=0";
static const char *_Atomic report;

EXPORT void discrete_report(const char *pairs) {
  if (report && !strncmp(report, pairs, strlen(pairs)) && !strcmp(report + strlen(pairs), defaults)) return;
  report = strcat(strcpy(malloc(strlen(pairs) + sizeof defaults), pairs), defaults);  // a thread may read the old one
}
AT_LOAD(read_report) { discrete_report(getenv("DISCRETE_REPORT") ?: ""); }

uint64_t reported(const char *name, uint64_t otherwise) {
  char key[VK_MAX_EXTENSION_NAME_SIZE + 2];
  snprintf(key, sizeof key, " %s=", name);
  const char *found = strstr(report, key);
  return found ? strtoull(found + strlen(key), NULL, 0) : otherwise;
}
uint64_t reported_nth(const char *name, uint32_t index) {
  char key[32];
  snprintf(key, sizeof key, "%s%u", name, index);
  return reported(key, 0);
}

// ---- Features, limits and extensions

#define MEMBER(type, Struct, path, name) {name, type, offsetof(Struct, path), sizeof ((Struct *)0)->path},
static const struct { const char *name; VkStructureType type; size_t offset, size; } members[] = {
#include "members.h"  // written from the Vulkan headers by __init__.py
};

EXPORT bool discrete_has_member(const char *name) {
  EACH(member, members, LENGTH(members))
    if (!strcmp(member->name, name)) return true;
  return false;
}
static void overwrite(void *chain) {
  for (VkBaseOutStructure *link = chain; link; link = link->pNext)
    EACH(member, members, LENGTH(members)) {
      uint64_t value = member->type == link->sType ? reported(member->name, UINT64_MAX) : UINT64_MAX;
      if (value != UINT64_MAX) memcpy((char *)link + member->offset, &value, member->size);  // little-endian
    }
}

HOOK(void, GetPhysicalDeviceProperties2, VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *out) {
  next_GetPhysicalDeviceProperties2(gpu, out);
  overwrite(out);
  strcpy(out->properties.deviceName, "Simulated discrete GPU");
  if (out->properties.apiVersion > VK_API_VERSION_1_3) out->properties.apiVersion = VK_API_VERSION_1_3;
}
HOOK(void, GetPhysicalDeviceProperties, VkPhysicalDevice gpu, VkPhysicalDeviceProperties *out) {
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  GetPhysicalDeviceProperties2(gpu, &all);
  *out = all.properties;
}
HOOK(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice gpu, VkPhysicalDeviceFeatures2 *out) {
  next_GetPhysicalDeviceFeatures2(gpu, out);
  overwrite(out);
}
HOOK(void, GetPhysicalDeviceFeatures, VkPhysicalDevice gpu, VkPhysicalDeviceFeatures *out) {
  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  GetPhysicalDeviceFeatures2(gpu, &all);
  *out = all.features;
}

HOOK(VkResult, EnumerateDeviceExtensionProperties, VkPhysicalDevice gpu, const char *layer, uint32_t *count,
     VkExtensionProperties *out) {
  VkExtensionProperties all[512];
  uint32_t total = LENGTH(all) - 1, kept = 0;
  next_EnumerateDeviceExtensionProperties(gpu, layer, &total, all);
  EACH(e, all, total)
    if (reported(e->extensionName, true)) all[kept++] = *e;
  if (reported(PORTABILITY, false)) all[kept++] = (VkExtensionProperties){PORTABILITY, 1};
  if (!out || *count > kept) *count = kept;
  if (out) memcpy(out, all, *count * sizeof *out);
  return *count < kept ? VK_INCOMPLETE : VK_SUCCESS;
}

// ---- Formats

static uint64_t lacking(VkFormat format) {
  bool bc = format >= VK_FORMAT_BC1_RGB_UNORM_BLOCK && format <= VK_FORMAT_BC7_SRGB_BLOCK;
  return bc && !reported("textureCompressionBC", true) ? UINT64_MAX : reported_nth("format", format);
}
HOOK(void, GetPhysicalDeviceFormatProperties2, VkPhysicalDevice gpu, VkFormat format, VkFormatProperties2 *out) {
  next_GetPhysicalDeviceFormatProperties2(gpu, format, out);
  uint64_t kept = ~lacking(format);
  out->formatProperties.linearTilingFeatures &= kept, out->formatProperties.optimalTilingFeatures &= kept;
  for (VkFormatProperties3 *link = out->pNext; link; link = link->pNext)
    if (link->sType == VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3)
      link->linearTilingFeatures &= kept, link->optimalTilingFeatures &= kept;
}
HOOK(void, GetPhysicalDeviceFormatProperties, VkPhysicalDevice gpu, VkFormat format, VkFormatProperties *out) {
  VkFormatProperties2 all = {VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2};
  GetPhysicalDeviceFormatProperties2(gpu, format, &all);
  *out = all.formatProperties;
}

HOOK(VkResult, GetPhysicalDeviceImageFormatProperties2, VkPhysicalDevice gpu,
     const VkPhysicalDeviceImageFormatInfo2 *info, VkImageFormatProperties2 *out) {
  if (lacking(info->format) == UINT64_MAX) return VK_ERROR_FORMAT_NOT_SUPPORTED;
  VkResult result = next_GetPhysicalDeviceImageFormatProperties2(gpu, info, out);
  VkImageFormatProperties *p = &out->imageFormatProperties;
  uint32_t side = reported("maxImageDimension2D", UINT32_MAX);
  if (p->maxExtent.width > side) p->maxExtent.width = side;
  if (p->maxExtent.height > side) p->maxExtent.height = side;
  p->sampleCounts &= reported("framebufferColorSampleCounts", UINT32_MAX);
  return result;
}
HOOK(VkResult, GetPhysicalDeviceImageFormatProperties, VkPhysicalDevice gpu, VkFormat format, VkImageType type,
     VkImageTiling tiling, VkImageUsageFlags usage, VkImageCreateFlags flags, VkImageFormatProperties *out) {
  VkPhysicalDeviceImageFormatInfo2 info = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2, NULL, format, type,
                                           tiling, usage, flags};
  VkImageFormatProperties2 all = {VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2};
  VkResult result = GetPhysicalDeviceImageFormatProperties2(gpu, &info, &all);
  *out = all.imageFormatProperties;
  return result;
}

// ---- Queue families and surfaces

static VkQueueFamilyProperties family(uint32_t index) {
  static const VkQueueFlags flags[FAMILIES] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, VK_QUEUE_COMPUTE_BIT, 0};
  uint32_t grain = index == TRANSFER ? reported("transferGranularity", 1) : 1;
  return (VkQueueFamilyProperties){flags[index] | VK_QUEUE_TRANSFER_BIT, 1, 64, {grain, grain, grain}};
}
HOOK(void, GetPhysicalDeviceQueueFamilyProperties, VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties *out) {
  if (!out || *count > reported("families", 0)) *count = reported("families", 0);
  for (uint32_t i = 0; out && i < *count; i++) out[i] = family(i);
}
HOOK(void, GetPhysicalDeviceQueueFamilyProperties2, VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties2 *out) {
  if (!out || *count > reported("families", 0)) *count = reported("families", 0);
  for (uint32_t i = 0; out && i < *count; i++) out[i].queueFamilyProperties = family(i);
}
HOOK(VkResult, GetPhysicalDeviceSurfaceSupportKHR, VkPhysicalDevice gpu, uint32_t index, VkSurfaceKHR surface,
     VkBool32 *yes) {
  *yes = VK_FALSE;
  return index == GRAPHICS ? next_GetPhysicalDeviceSurfaceSupportKHR(gpu, 0, surface, yes) : VK_SUCCESS;
}

// ---- Heaps and memory types

VkPhysicalDeviceMemoryProperties memory_properties(void) {
  VkPhysicalDeviceMemoryProperties p = {.memoryTypeCount = reported("types", 0), .memoryHeapCount = reported("heaps", 0)};
  for (uint32_t i = 0; i < p.memoryHeapCount; i++) p.memoryHeaps[i].size = reported_nth("heap", i);
  for (uint32_t i = 0; i < p.memoryTypeCount; i++) {
    VkMemoryType type = p.memoryTypes[i] = (VkMemoryType){reported_nth("type", i) & 0xFFFF, reported_nth("type", i) >> 16};
    if (type.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
      p.memoryHeaps[type.heapIndex].flags = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
  }
  return p;
}
HOOK(void, GetPhysicalDeviceMemoryProperties, VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties *p) {
  *p = memory_properties();
}
HOOK(void, GetPhysicalDeviceMemoryProperties2, VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties2 *p) {
  p->memoryProperties = memory_properties();
}
