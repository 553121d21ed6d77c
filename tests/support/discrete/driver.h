// A Vulkan driver that wraps lavapipe and makes it behave like a strict discrete GPU. See README.md.
//
// Each file is a layer with one job. It sets DEPTH and hooks the commands that it cares about. A call passes through
// the hooks of its name, outermost first, and ends in lavapipe.
#pragma once
#define VK_NO_PROTOTYPES
#define VK_ENABLE_BETA_EXTENSIONS  // for the portability subset
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define EXPORT __attribute__((visibility("default")))
#define AT_LOAD(name) __attribute__((constructor)) static void name(void)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SPREAD(...) __VA_ARGS__
#define EACH(item, items, count) for (__auto_type item = (items) + 0; item != (items) + (count); item++)

// ---- entry.c

typedef enum { FAULTS, RECORDER, COUNTERS, HARDWARE, LAVAPIPE } Depth;
void add_hook(const char *name, Depth depth, PFN_vkVoidFunction function, PFN_vkVoidFunction *next);

// Opens the definition of a hook, whose body may call next_NAME.
#define HOOK(result, name, ...) \
  static PFN_vk##name next_##name; \
  static result name(__VA_ARGS__); \
  AT_LOAD(hook_##name) { \
    PFN_vk##name function = name; \
    add_hook("vk" #name, DEPTH, (PFN_vkVoidFunction)function, (PFN_vkVoidFunction *)&next_##name); \
  } \
  static result name(__VA_ARGS__)

// Declares lavapipe_NAME, which goes past every hook.
#define USE(name) \
  static PFN_vk##name lavapipe_##name; \
  AT_LOAD(use_##name) { add_hook("vk" #name, LAVAPIPE, NULL, (PFN_vkVoidFunction *)&lavapipe_##name); }

// ---- counters.c

#define COUNTER_NAMES(X) \
  X(barrier_calls) X(memory_barriers) X(buffer_barriers) X(image_barriers) X(general_layouts) \
  X(all_commands_masks) X(ownership_barriers) X(allocations) X(peak_device_bytes) X(peak_host_bytes) \
  X(graphics_submits) X(compute_submits) X(transfer_submits) X(idle_waits) X(presents) X(color_clears) X(resolves) X(build_calls)
#define OBJECT_KINDS(X) \
  X(Buffer) X(BufferView) X(Image) X(ImageView) X(Sampler) X(Semaphore) X(Fence) X(Event) X(QueryPool) \
  X(CommandPool) X(ShaderModule) X(PipelineCache) X(PipelineLayout) X(DescriptorSetLayout) X(DescriptorPool) \
  X(DescriptorUpdateTemplate)
#define OTHER_KINDS(X) X(Device) X(DeviceMemory) X(Pipeline) X(SwapchainKHR) X(AccelerationStructureKHR)
#define AS_FIELD(name) atomic_long name;
typedef struct { COUNTER_NAMES(AS_FIELD) } Counters;
typedef struct { OBJECT_KINDS(AS_FIELD) OTHER_KINDS(AS_FIELD) } Objects;
extern Counters counters;

// ---- queues.c

enum { GRAPHICS, COMPUTE, TRANSFER, FAMILIES };
typedef struct Batch Batch;
typedef struct Device Device;
typedef struct { void *loader_data; Device *device; uint32_t family; Batch *first, *last; pthread_t thread; } Queue;
struct Device {
  Device *older;
  VkDevice handle;
  VkQueue lavapipe_queue;
  Queue queues[FAMILIES];
  atomic_bool closing;
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t buffer_types, image_types;
  VkDeviceSize heap_used[VK_MAX_MEMORY_HEAPS];
  Objects objects;
};
extern Device *_Atomic newest_device;  // entries outlive their devices, so readers need no lock and leaks stay visible
Device *device_of(VkDevice handle);

// ---- adapter.c

#define PORTABILITY VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME
uint64_t reported(const char *name, uint64_t otherwise);
uint64_t reported_nth(const char *name, uint32_t index);
VkPhysicalDeviceMemoryProperties memory_properties(void);
