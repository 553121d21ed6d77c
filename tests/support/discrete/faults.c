// Makes chosen calls return a chosen result. Every command here is also counted, so a test can fail each call in turn.
#include "driver.h"
#include <unistd.h>
#define DEPTH FAULTS

typedef struct Fault { struct Fault *next; const char *name; atomic_long calls, first, last; atomic_int result; } Fault;
static Fault *faults;

static Fault *nth(int index) {
  Fault *fault = faults;
  while (fault && index--) fault = fault->next;
  return fault;
}
EXPORT const char *discrete_fault_name(int index) { return nth(index) ? nth(index)->name : NULL; }
EXPORT long discrete_calls(int index) { return nth(index)->calls; }
EXPORT void discrete_inject(int index, long first, long last, VkResult result) {
  Fault *fault = nth(index);
  fault->first = first;
  fault->last = last;
  fault->result = result;
}

static VkResult due(Fault *fault) {
  long call = ++fault->calls;
  return fault->first <= call && call <= fault->last ? fault->result : VK_SUCCESS;
}

#define FAULT(name) \
  static Fault fault_##name = {NULL, "vk" #name}; \
  AT_LOAD(list_##name) { fault_##name.next = faults, faults = &fault_##name; }
// `undo` leaves the outputs as the specification promises after a failure.
#define MAY_FAIL(name, parameters, arguments, undo) \
  FAULT(name) \
  HOOK(VkResult, name, SPREAD parameters) { \
    VkResult injected = due(&fault_##name); \
    if (injected == VK_SUCCESS) return next_##name arguments; \
    undo; \
    return injected; \
  }

#define MAKES(name, Parent, Info, Kind) \
  MAY_FAIL(name, (Parent parent, const Info *info, const VkAllocationCallbacks *a, Kind *out), (parent, info, a, out), )
#define CREATES(Kind) MAKES(Create##Kind, VkDevice, Vk##Kind##CreateInfo, Vk##Kind)
OBJECT_KINDS(CREATES)
MAKES(CreateDevice, VkPhysicalDevice, VkDeviceCreateInfo, VkDevice)
MAKES(CreateSwapchainKHR, VkDevice, VkSwapchainCreateInfoKHR, VkSwapchainKHR)
MAKES(CreateAccelerationStructureKHR, VkDevice, VkAccelerationStructureCreateInfoKHR, VkAccelerationStructureKHR)
MAKES(AllocateMemory, VkDevice, VkMemoryAllocateInfo, VkDeviceMemory)

#define CREATES_PIPELINES(Kind) \
  MAY_FAIL(Create##Kind##Pipelines, \
           (VkDevice d, VkPipelineCache cache, uint32_t count, const Vk##Kind##PipelineCreateInfo *infos, \
            const VkAllocationCallbacks *a, VkPipeline *out), \
           (d, cache, count, infos, a, out), memset(out, 0, count * sizeof *out))
CREATES_PIPELINES(Compute) CREATES_PIPELINES(Graphics)

#define ALLOCATES(Kind, count) \
  MAY_FAIL(Allocate##Kind##s, (VkDevice d, const Vk##Kind##AllocateInfo *info, Vk##Kind *out), (d, info, out), \
           memset(out, 0, info->count * sizeof *out))
ALLOCATES(CommandBuffer, commandBufferCount) ALLOCATES(DescriptorSet, descriptorSetCount)

#define BINDS(Kind) \
  MAY_FAIL(Bind##Kind##Memory, (VkDevice d, Vk##Kind x, VkDeviceMemory m, VkDeviceSize offset), (d, x, m, offset), ) \
  MAY_FAIL(Bind##Kind##Memory2, (VkDevice d, uint32_t n, const VkBind##Kind##MemoryInfo *infos), (d, n, infos), )
BINDS(Buffer) BINDS(Image)

MAY_FAIL(MapMemory, (VkDevice d, VkDeviceMemory m, VkDeviceSize at, VkDeviceSize size, VkMemoryMapFlags f, void **out),
         (d, m, at, size, f, out), )
MAY_FAIL(FlushMappedMemoryRanges, (VkDevice d, uint32_t n, const VkMappedMemoryRange *r), (d, n, r), )
MAY_FAIL(InvalidateMappedMemoryRanges, (VkDevice d, uint32_t n, const VkMappedMemoryRange *r), (d, n, r), )
MAY_FAIL(BeginCommandBuffer, (VkCommandBuffer c, const VkCommandBufferBeginInfo *info), (c, info), )
MAY_FAIL(EndCommandBuffer, (VkCommandBuffer c), (c), )
MAY_FAIL(ResetCommandBuffer, (VkCommandBuffer c, VkCommandBufferResetFlags flags), (c, flags), )
MAY_FAIL(ResetCommandPool, (VkDevice d, VkCommandPool pool, VkCommandPoolResetFlags flags), (d, pool, flags), )
MAY_FAIL(QueueSubmit2, (VkQueue q, uint32_t n, const VkSubmitInfo2 *infos, VkFence fence), (q, n, infos, fence), )
MAY_FAIL(QueueWaitIdle, (VkQueue q), (q), )
MAY_FAIL(DeviceWaitIdle, (VkDevice d), (d), )
MAY_FAIL(WaitSemaphores, (VkDevice d, const VkSemaphoreWaitInfo *info, uint64_t timeout), (d, info, timeout), )
MAY_FAIL(GetSemaphoreCounterValue, (VkDevice d, VkSemaphore s, uint64_t *out), (d, s, out), )
MAY_FAIL(WaitForFences, (VkDevice d, uint32_t n, const VkFence *f, VkBool32 all, uint64_t timeout), (d, n, f, all, timeout), )

// A suboptimal acquire still acquires.
FAULT(AcquireNextImageKHR)
HOOK(VkResult, AcquireNextImageKHR, VkDevice device, VkSwapchainKHR chain, uint64_t timeout, VkSemaphore semaphore,
     VkFence fence, uint32_t *index) {
  VkResult injected = due(&fault_AcquireNextImageKHR);
  if (injected != VK_SUCCESS && injected != VK_SUBOPTIMAL_KHR) return injected;
  return next_AcquireNextImageKHR(device, chain, timeout, semaphore, fence, index) ?: injected;
}

static atomic_bool window_hidden;
EXPORT void discrete_hide_window(bool yes) { window_hidden = yes; }

// A present that the surface refuses still consumes its waits; one that runs out of memory does nothing.
FAULT(QueuePresentKHR)
HOOK(VkResult, QueuePresentKHR, VkQueue queue, const VkPresentInfoKHR *info) {
  VkResult injected = due(&fault_QueuePresentKHR);
  while (window_hidden) usleep(500);
  if (injected == VK_ERROR_OUT_OF_HOST_MEMORY || injected == VK_ERROR_OUT_OF_DEVICE_MEMORY) return injected;
  VkResult result = next_QueuePresentKHR(queue, info);
  return injected ?: result;
}
