// The loader's way in: hands out the outermost hook of each command, and links each hook to the next.
#include "driver.h"
#include <dlfcn.h>
#include <stdio.h>
#define DEPTH HARDWARE

typedef struct { const char *name; Depth depth; PFN_vkVoidFunction function, *next; } Hook;
static Hook hooks[256];
static size_t hook_count;

void add_hook(const char *name, Depth depth, PFN_vkVoidFunction function, PFN_vkVoidFunction *next) {
  if (hook_count == LENGTH(hooks)) abort();
  hooks[hook_count++] = (Hook){name, depth, function, next};
}

static bool names(const char *asked, const char *name) {
  size_t length = strlen(name);
  return !strncmp(asked, name, length) && (!asked[length] || !strcmp(asked + length, "KHR"));
}
static PFN_vkVoidFunction outermost(const char *name, Depth from) {
  const Hook *best = NULL;
  EACH(hook, hooks, hook_count)
    if (hook->function && hook->depth >= from && names(name, hook->name) && (!best || hook->depth < best->depth))
      best = hook;
  return best ? best->function : NULL;
}
static PFN_vkVoidFunction hooked(const char *asked, PFN_vkVoidFunction plain) {
  PFN_vkVoidFunction hook = plain ? outermost(asked, FAULTS) : NULL;
  if (hook) return hook;
  return strstr(asked, "vkQueue") == asked ? NULL : plain;  // lavapipe must never see one of our queue handles
}

static void *lavapipe(const char *symbol) {
  void *library = dlopen(LAVAPIPE_PATH, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "simulated GPU: %s\n", dlerror());
    abort();
  }
  return dlsym(library, symbol);
}

HOOK(PFN_vkVoidFunction, GetDeviceProcAddr, VkDevice device, const char *name) {
  return hooked(name, next_GetDeviceProcAddr(device, name));
}
EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
  if (*version > 5) *version = 5;
  return ((VkResult (*)(uint32_t *))lavapipe("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
EXPORT PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *asked) {
  static PFN_vkGetInstanceProcAddr find;
  if (!find) find = lavapipe("vk_icdGetInstanceProcAddr");
  // Tried at every lookup, since an extension's commands exist only in an instance that enables it.
  EACH(hook, hooks, hook_count) {
    PFN_vkVoidFunction plain = *hook->next ? NULL : find(instance, hook->name);
    if (plain) *hook->next = outermost(hook->name, hook->depth + 1) ?: plain;
  }
  return hooked(asked, find(instance, asked));
}
EXPORT PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *asked) {
  return hooked(asked, ((PFN_vkGetInstanceProcAddr)lavapipe("vk_icdGetPhysicalDeviceProcAddr"))(instance, asked));
}
