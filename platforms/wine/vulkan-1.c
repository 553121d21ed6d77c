// Wine's Vulkan, with Linux's validation layer. Wine passes on the layer's messages, but neither lists nor enables it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>
#include <windows.h>

#define PREFIX "VK_KHRONOS_VALIDATION_"

extern char **environ;

static void *wine_function(VkInstance instance, const char *name) {
  static void *(WINAPI *find)(VkInstance, const char *);
  if (!find) find = (void *)GetProcAddress(LoadLibraryA("winevulkan.dll"), "vkGetInstanceProcAddr");
  return find(instance, name);
}

static VkResult WINAPI list_layers(uint32_t *count, VkLayerProperties *layers) {
  VkResult (*list)(uint32_t *, VkLayerProperties *) =
      dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkEnumerateInstanceLayerProperties");
  return list(count, layers);
}

// The layer and its settings, which are booleans and numbers, go through Linux's environment.
static void ask_for_layer(const VkInstanceCreateInfo *info) {
  for (char **entry = environ; *entry; entry++) {  // those of an earlier instance
    char name[256];
    if (!strncmp(*entry, PREFIX, strlen(PREFIX)) && sscanf(*entry, "%255[^=]", name)) setenv(name, "", 1);
  }
  setenv("VK_INSTANCE_LAYERS", info->enabledLayerCount ? info->ppEnabledLayerNames[0] : "", 1);
  for (const VkLayerSettingsCreateInfoEXT *link = info->pNext; link; link = link->pNext) {
    if (link->sType != VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT) continue;
    for (uint32_t i = 0; i < link->settingCount; i++) {
      const VkLayerSettingEXT *setting = &link->pSettings[i];
      char name[256], value[16];
      snprintf(name, sizeof name, PREFIX "%s", setting->pSettingName);
      snprintf(value, sizeof value, "%u", *(const uint32_t *)setting->pValues);
      setenv(CharUpperA(name), value, 1);
    }
  }
}

static VkResult WINAPI create_instance(const VkInstanceCreateInfo *info, void *allocator, VkInstance *instance) {
  static SRWLOCK environment = SRWLOCK_INIT;
  VkResult(WINAPI * create)(const void *, void *, VkInstance *) = wine_function(NULL, "vkCreateInstance");
  VkInstanceCreateInfo without_layers = *info;
  without_layers.enabledLayerCount = 0;
  AcquireSRWLockExclusive(&environment);
  ask_for_layer(info);
  VkResult result = create(&without_layers, allocator, instance);
  ReleaseSRWLockExclusive(&environment);
  return result;
}

// What a Windows process puts in its child's environment doesn't reach Linux's loader by itself.
BOOL WINAPI DllMain(HINSTANCE library, DWORD event, void *reserved) {
  const char *names[] = {"VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_LAYER_PATH", "VK_ADD_LAYER_PATH"};
  char value[32768];
  for (int i = 0; event == DLL_PROCESS_ATTACH && i < ARRAYSIZE(names); i++)
    if (GetEnvironmentVariableA(names[i], value, sizeof value)) setenv(names[i], value, 1);
  return TRUE;
}

void *WINAPI get_function(VkInstance instance, const char *name) {
  if (!strcmp(name, "vkEnumerateInstanceLayerProperties")) return list_layers;
  if (!strcmp(name, "vkCreateInstance")) return create_instance;
  return wine_function(instance, name);
}
