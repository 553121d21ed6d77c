// What the device says of itself: three queue families, three memory types, harsh limits, and whatever a test hides.
#include "driver.h"
#include <stddef.h>
#define DEPTH HARDWARE

// ---- Limits

static void tighten(VkPhysicalDeviceProperties *p) {
  p->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  strcpy(p->deviceName, "Simulated discrete GPU");
  VkPhysicalDeviceLimits *l = &p->limits;
  l->minUniformBufferOffsetAlignment = l->minStorageBufferOffsetAlignment = l->minTexelBufferOffsetAlignment = 256;
  l->nonCoherentAtomSize = 256;
  l->bufferImageGranularity = l->maxMemoryAllocationCount = 4096;
  l->maxPushConstantsSize = 128;
  if (p->apiVersion > VK_API_VERSION_1_3) p->apiVersion = VK_API_VERSION_1_3;
}
HOOK(void, GetPhysicalDeviceProperties, VkPhysicalDevice gpu, VkPhysicalDeviceProperties *p) {
  next_GetPhysicalDeviceProperties(gpu, p);
  tighten(p);
}
HOOK(void, GetPhysicalDeviceProperties2, VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *p) {
  next_GetPhysicalDeviceProperties2(gpu, p);
  tighten(&p->properties);
}

// ---- Extensions, features and formats

static char hidden[1024];  // names, each with a space on both sides

EXPORT void discrete_hide(const char *names) { strncpy(hidden, names, sizeof hidden - 1); }

static bool lists(const char *list, const char *name) {
  for (const char *at = list; (at = strstr(at, name)); at++)
    if (at[-1] == ' ' && at[strlen(name)] == ' ') return true;
  return false;
}

HOOK(VkResult, EnumerateDeviceExtensionProperties, VkPhysicalDevice gpu, const char *layer, uint32_t *count,
     VkExtensionProperties *out) {
  // These would lift the rules that this driver is here to enforce, or report lavapipe's one heap.
  static const char never[] = " VK_KHR_unified_image_layouts VK_KHR_maintenance9 VK_EXT_host_image_copy"
                              " VK_EXT_external_memory_host VK_EXT_memory_budget VK_KHR_map_memory2 ";
  VkExtensionProperties all[512];
  uint32_t total = LENGTH(all), kept = 0;
  next_EnumerateDeviceExtensionProperties(gpu, layer, &total, all);
  EACH(e, all, total)
    if (!lists(never, e->extensionName) && !lists(hidden, e->extensionName)) all[kept++] = *e;
  if (!out || *count > kept) *count = kept;
  if (out) memcpy(out, all, *count * sizeof *out);
  return *count < kept ? VK_INCOMPLETE : VK_SUCCESS;
}

#define FEATURE(type, Struct, name) {#name, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, offsetof(VkPhysicalDevice##Struct, name)}
#define CORE(name) {#name, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, offsetof(VkPhysicalDeviceFeatures2, features.name)}
static const struct { const char *name; VkStructureType type; size_t offset; } features[] = {
    CORE(depthBiasClamp), CORE(drawIndirectFirstInstance), CORE(fragmentStoresAndAtomics), CORE(geometryShader),
    CORE(imageCubeArray), CORE(independentBlend), CORE(multiDrawIndirect), CORE(samplerAnisotropy), CORE(shaderFloat64),
    CORE(shaderInt64), CORE(shaderStorageImageWriteWithoutFormat), CORE(tessellationShader), CORE(textureCompressionBC),
    CORE(vertexPipelineStoresAndAtomics),
    FEATURE(VULKAN_1_2_FEATURES, Vulkan12Features, separateDepthStencilLayouts),
    FEATURE(SEPARATE_DEPTH_STENCIL_LAYOUTS_FEATURES, SeparateDepthStencilLayoutsFeatures, separateDepthStencilLayouts),
    FEATURE(ROBUSTNESS_2_FEATURES_EXT, Robustness2FeaturesEXT, robustBufferAccess2),
    FEATURE(SWAPCHAIN_MAINTENANCE_1_FEATURES_EXT, SwapchainMaintenance1FeaturesEXT, swapchainMaintenance1),
};

EXPORT bool discrete_can_hide(const char *name) {
  EACH(feature, features, LENGTH(features))
    if (!strcmp(feature->name, name)) return true;
  return strstr(name, "VK_") == name;
}

HOOK(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice gpu, VkPhysicalDeviceFeatures2 *out) {
  next_GetPhysicalDeviceFeatures2(gpu, out);
  for (VkBaseOutStructure *link = (void *)out; link; link = link->pNext)
    EACH(feature, features, LENGTH(features))
      if (feature->type == link->sType && lists(hidden, feature->name))
        *(VkBool32 *)((char *)link + feature->offset) = VK_FALSE;
}
HOOK(void, GetPhysicalDeviceFeatures, VkPhysicalDevice gpu, VkPhysicalDeviceFeatures *out) {
  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  GetPhysicalDeviceFeatures2(gpu, &all);
  *out = all.features;
}

// A hidden format is asked about as one that lavapipe lacks.
static VkFormat shown(VkFormat format) {
  bool bc = format >= VK_FORMAT_BC1_RGB_UNORM_BLOCK && format <= VK_FORMAT_BC7_SRGB_BLOCK;
  return bc && lists(hidden, "textureCompressionBC") ? VK_FORMAT_D16_UNORM_S8_UINT : format;
}
HOOK(void, GetPhysicalDeviceFormatProperties, VkPhysicalDevice gpu, VkFormat format, VkFormatProperties *out) {
  next_GetPhysicalDeviceFormatProperties(gpu, shown(format), out);
}
HOOK(void, GetPhysicalDeviceFormatProperties2, VkPhysicalDevice gpu, VkFormat format, VkFormatProperties2 *out) {
  next_GetPhysicalDeviceFormatProperties2(gpu, shown(format), out);
}
HOOK(VkResult, GetPhysicalDeviceImageFormatProperties, VkPhysicalDevice gpu, VkFormat format, VkImageType type,
     VkImageTiling tiling, VkImageUsageFlags usage, VkImageCreateFlags flags, VkImageFormatProperties *out) {
  if (shown(format) != format) return VK_ERROR_FORMAT_NOT_SUPPORTED;
  return next_GetPhysicalDeviceImageFormatProperties(gpu, format, type, tiling, usage, flags, out);
}
HOOK(VkResult, GetPhysicalDeviceImageFormatProperties2, VkPhysicalDevice gpu,
     const VkPhysicalDeviceImageFormatInfo2 *info, VkImageFormatProperties2 *out) {
  if (shown(info->format) != info->format) return VK_ERROR_FORMAT_NOT_SUPPORTED;
  return next_GetPhysicalDeviceImageFormatProperties2(gpu, info, out);
}

// ---- Queue families and surfaces

static VkQueueFamilyProperties family(uint32_t index) {
  static const VkQueueFlags flags[FAMILIES] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, VK_QUEUE_COMPUTE_BIT, 0};
  return (VkQueueFamilyProperties){flags[index] | VK_QUEUE_TRANSFER_BIT, 1, 64, {1, 1, 1}};
}
HOOK(void, GetPhysicalDeviceQueueFamilyProperties, VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties *out) {
  if (!out || *count > FAMILIES) *count = FAMILIES;
  for (uint32_t i = 0; out && i < *count; i++) out[i] = family(i);
}
HOOK(void, GetPhysicalDeviceQueueFamilyProperties2, VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties2 *out) {
  if (!out || *count > FAMILIES) *count = FAMILIES;
  for (uint32_t i = 0; out && i < *count; i++) out[i].queueFamilyProperties = family(i);
}
HOOK(VkResult, GetPhysicalDeviceSurfaceSupportKHR, VkPhysicalDevice gpu, uint32_t index, VkSurfaceKHR surface,
     VkBool32 *yes) {
  *yes = VK_FALSE;
  return index == GRAPHICS ? next_GetPhysicalDeviceSurfaceSupportKHR(gpu, 0, surface, yes) : VK_SUCCESS;
}

// ---- Heaps and memory types

VkDeviceSize heap_size[2] = {4096ull << 20, 8192ull << 20};

EXPORT void discrete_set_vram(uint64_t bytes) { heap_size[0] = bytes; }

HOOK(void, GetPhysicalDeviceMemoryProperties, VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties *p) {
  *p = (VkPhysicalDeviceMemoryProperties){
      MEMORY_TYPES,
      {[DEVICE_LOCAL] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0},
       [HOST_COHERENT] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 1},
       [HOST_CACHED] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
      LENGTH(heap_size),
      {{heap_size[0], VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {heap_size[1], 0}}};
}
HOOK(void, GetPhysicalDeviceMemoryProperties2, VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties2 *p) {
  GetPhysicalDeviceMemoryProperties(gpu, &p->memoryProperties);
}
