// Three queues over lavapipe's one. Each has a thread that holds a submit back until its waits are met and its lag has
// passed, so queues really overtake each other and the host runs ahead.
#include "driver.h"
#include <stdio.h>
#include <unistd.h>
#define DEPTH HARDWARE

struct Batch { Batch *next; VkSubmitInfo2 info; VkFence fence; };
Device *_Atomic newest_device;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static _Atomic double lag_ms[FAMILIES];
static atomic_bool paused[FAMILIES];

EXPORT void discrete_set_lag(int family, double milliseconds) { lag_ms[family] = milliseconds; }
EXPORT void discrete_pause(int family, bool yes) { paused[family] = yes; }

AT_LOAD(read_lag) {
  double lag[FAMILIES] = {0};
  sscanf(getenv("DISCRETE_LAG_MS") ?: "", "%lf,%lf,%lf", &lag[GRAPHICS], &lag[COMPUTE], &lag[TRANSFER]);
  for (int i = 0; i < FAMILIES; i++) lag_ms[i] = lag[i];
}

Device *device_of(VkDevice handle) {
  Device *d = newest_device;  // the newest comes first, so a handle that is used again finds its present owner
  while (d->handle != handle) d = d->older;
  return d;
}

USE(WaitSemaphores) USE(QueueSubmit2) USE(QueueWaitIdle) USE(GetDeviceQueue)

// ---- A queue's thread

static void hold_back(Queue *q, const VkSubmitInfo2 *info) {
  Device *d = q->device;
  EACH(s, info->pWaitSemaphoreInfos, info->waitSemaphoreInfoCount) {
    VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &s->semaphore, &s->value};
    if (s->value) lavapipe_WaitSemaphores(d->handle, &wait, UINT64_MAX);
  }
  while (paused[q->family] && !d->closing) usleep(500);
  if (info->commandBufferInfoCount && lag_ms[q->family]) usleep(1000 * lag_ms[q->family]);
}
static void *serve(void *queue) {
  Queue *q = queue;
  pthread_mutex_lock(&lock);
  while (q->first || !q->device->closing) {
    Batch *b = q->first;
    if (!b) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    pthread_mutex_unlock(&lock);
    hold_back(q, &b->info);
    pthread_mutex_lock(&lock);
    lavapipe_QueueSubmit2(q->device->lavapipe_queue, 1, &b->info, b->fence);
    q->first = b->next;
    free((void *)b->info.pWaitSemaphoreInfos);
    free((void *)b->info.pCommandBufferInfos);
    free((void *)b->info.pSignalSemaphoreInfos);
    free(b);
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

// Returns with the lock held and all of the queue's batches handed to lavapipe.
static VkQueue lock_drained(Queue *q) {
  pthread_mutex_lock(&lock);
  while (q->first) pthread_cond_wait(&changed, &lock);
  return q->device->lavapipe_queue;
}
static VkResult unlock(VkResult result) {
  pthread_mutex_unlock(&lock);
  return result;
}
static bool signals_binary(const Queue *q) {
  for (const Batch *b = q->first; b; b = b->next)
    EACH(s, b->info.pSignalSemaphoreInfos, b->info.signalSemaphoreInfoCount)
      if (!s->value) return true;
  return false;
}
// Lavapipe's one queue must not be given a wait whose signal another of our queues still holds back.
static void await_signals(Device *d, bool binary_only) {
  pthread_mutex_lock(&lock);
  EACH(q, d->queues, FAMILIES)
    while (binary_only ? signals_binary(q) : q->first != NULL) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

// ---- Devices

HOOK(VkResult, CreateDevice, VkPhysicalDevice gpu, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *a,
     VkDevice *out) {
  VkDeviceCreateInfo plain = *info;
  VkDeviceQueueCreateInfo only = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, 0, 1, &(float){1}};
  plain.queueCreateInfoCount = 1;
  plain.pQueueCreateInfos = &only;
  const char *extensions[info->enabledExtensionCount + 1];
  plain.enabledExtensionCount = 0, plain.ppEnabledExtensionNames = extensions;
  EACH(name, info->ppEnabledExtensionNames, info->enabledExtensionCount)
    if (strcmp(*name, PORTABILITY)) extensions[plain.enabledExtensionCount++] = *name;
  VkResult result = next_CreateDevice(gpu, &plain, a, out);
  if (result != VK_SUCCESS) return result;
  Device *d = calloc(1, sizeof *d);
  d->handle = *out;
  d->memory = memory_properties();
  d->buffer_types = (1 << d->memory.memoryTypeCount) - 1;
  d->image_types = reported("imagesAnywhere", false) ? d->buffer_types : 1;
  lavapipe_GetDeviceQueue(*out, 0, 0, &d->lavapipe_queue);
  for (uint32_t i = 0; i < FAMILIES; i++) {
    d->queues[i] = (Queue){.loader_data = (void *)0x01CDC0DE /* the loader's magic word */, .device = d, .family = i};
    pthread_create(&d->queues[i].thread, NULL, serve, &d->queues[i]);
  }
  pthread_mutex_lock(&lock);
  d->older = newest_device;
  newest_device = d;
  return unlock(VK_SUCCESS);
}
HOOK(void, DestroyDevice, VkDevice device, const VkAllocationCallbacks *a) {
  if (!device) return;
  Device *d = device_of(device);
  pthread_mutex_lock(&lock);
  d->closing = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  EACH(q, d->queues, FAMILIES) pthread_join(q->thread, NULL);
  next_DestroyDevice(device, a);
}
HOOK(void, GetDeviceQueue, VkDevice device, uint32_t family, uint32_t index, VkQueue *out) {
  *out = (VkQueue)&device_of(device)->queues[family];
}
HOOK(void, GetDeviceQueue2, VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *out) {
  GetDeviceQueue(device, info->queueFamilyIndex, 0, out);
}
HOOK(VkResult, CreateCommandPool, VkDevice device, const VkCommandPoolCreateInfo *info, const VkAllocationCallbacks *a,
     VkCommandPool *out) {
  VkCommandPoolCreateInfo plain = *info;
  plain.queueFamilyIndex = 0;
  return next_CreateCommandPool(device, &plain, a, out);
}
HOOK(VkResult, SetDebugUtilsObjectNameEXT, VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info) {
  return info->objectType == VK_OBJECT_TYPE_QUEUE ? VK_SUCCESS : next_SetDebugUtilsObjectNameEXT(device, info);
}

// ---- Submits and waits

#define CLONE(items, count) (count ? memcpy(malloc(count * sizeof *items), items, count * sizeof *items) : NULL)
HOOK(VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos, VkFence fence) {
  static const VkSubmitInfo2 empty = {VK_STRUCTURE_TYPE_SUBMIT_INFO_2};
  if (!count) infos = &empty, count = 1;
  Queue *q = (Queue *)queue;
  pthread_mutex_lock(&lock);
  EACH(info, infos, count) {
    Batch *b = malloc(sizeof *b);
    *b = (Batch){NULL, *info, info + 1 == infos + count ? fence : VK_NULL_HANDLE};
    b->info.pNext = NULL;
    b->info.pWaitSemaphoreInfos = CLONE(info->pWaitSemaphoreInfos, info->waitSemaphoreInfoCount);
    b->info.pCommandBufferInfos = CLONE(info->pCommandBufferInfos, info->commandBufferInfoCount);
    b->info.pSignalSemaphoreInfos = CLONE(info->pSignalSemaphoreInfos, info->signalSemaphoreInfoCount);
    *(q->first ? &q->last->next : &q->first) = b;
    q->last = b;
  }
  pthread_cond_broadcast(&changed);
  return unlock(VK_SUCCESS);
}
HOOK(VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
  await_signals(((Queue *)queue)->device, false);
  return unlock(next_QueueSubmit(lock_drained((Queue *)queue), count, infos, fence));
}
HOOK(VkResult, QueuePresentKHR, VkQueue queue, const VkPresentInfoKHR *info) {
  await_signals(((Queue *)queue)->device, true);
  return unlock(next_QueuePresentKHR(lock_drained((Queue *)queue), info));
}
HOOK(VkResult, QueueWaitIdle, VkQueue queue) { return unlock(lavapipe_QueueWaitIdle(lock_drained((Queue *)queue))); }
HOOK(VkResult, DeviceWaitIdle, VkDevice device) {
  VkResult result = VK_SUCCESS;
  EACH(q, device_of(device)->queues, FAMILIES) result = result ?: QueueWaitIdle((VkQueue)q);
  return result;
}
// Lavapipe can't wait for a query whose submit is still held back, so poll.
HOOK(VkResult, GetQueryPoolResults, VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count, size_t size,
     void *out, VkDeviceSize stride, VkQueryResultFlags flags) {
  for (;; usleep(200)) {
    pthread_mutex_lock(&lock);
    VkResult result = unlock(next_GetQueryPoolResults(device, pool, first, count, size, out, stride, flags));
    if (result != VK_NOT_READY || !(flags & VK_QUERY_RESULT_WAIT_BIT)) return result;
  }
}
