// Writes down what a debugger would show: the names of objects, and the labels around commands. One a line.
#include "driver.h"
#include <stdio.h>
#define DEPTH COUNTERS

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char text[1 << 16];  // what doesn't fit is dropped
static size_t length;

static void note(const char *what, int number, const char *name) {
  pthread_mutex_lock(&lock);
  int written = snprintf(text + length, sizeof text - length, "%s %d %s\n", what, number, name);
  if (length + written < sizeof text) length += written;
  pthread_mutex_unlock(&lock);
}
EXPORT const char *discrete_take_labels(void) {
  text[length] = 0;
  length = 0;
  return text;
}

HOOK(VkResult, SetDebugUtilsObjectNameEXT, VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info) {
  note("name", info->objectType, info->pObjectName);
  return next_SetDebugUtilsObjectNameEXT(device, info);
}
HOOK(void, CmdBeginDebugUtilsLabelEXT, VkCommandBuffer commands, const VkDebugUtilsLabelEXT *label) {
  note("begin", 0, label->pLabelName);
  next_CmdBeginDebugUtilsLabelEXT(commands, label);
}
HOOK(void, CmdEndDebugUtilsLabelEXT, VkCommandBuffer commands) {
  note("end", 0, "");
  next_CmdEndDebugUtilsLabelEXT(commands);
}
