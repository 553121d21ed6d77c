// As NAME.exe, runs Linux's NAME. Wine could start that itself, but not wait for it or give it a pipe.
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <windows.h>

extern char **environ;

int main(int count, char **arguments) {
  char *name = arguments[0];
  for (char *separator; (separator = strpbrk(name, "\\/"));) name = separator + 1;
  name[strcspn(name, ".")] = 0;
  arguments[0] = name;

  const DWORD handles[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  FILE *files[] = {tmpfile(), tmpfile(), tmpfile()};
  char data[4096];
  DWORD size;
  BOOL reads = FALSE;
  for (int i = 1; i < count; i++) {
    reads |= !strcmp(arguments[i], "-") || !strcmp(arguments[i], "--stdin");
    WCHAR path[MAX_PATH];
    if (strstr(arguments[i], ":\\") && MultiByteToWideChar(CP_ACP, 0, arguments[i], -1, path, MAX_PATH))
      arguments[i] = wine_get_unix_file_name(path);
  }
  while (reads && ReadFile(GetStdHandle(handles[0]), data, sizeof data, &size, NULL) && size)
    fwrite(data, 1, size, files[0]);
  rewind(files[0]);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (int i = 0; i < 3; i++) posix_spawn_file_actions_adddup2(&streams, fileno(files[i]), i);
  pid_t child;
  int status;
  if (posix_spawnp(&child, name, &streams, NULL, arguments, environ) || waitpid(child, &status, 0) < 0) return 127;

  for (int i = 1; i < 3; i++) {
    rewind(files[i]);
    while ((size = fread(data, 1, sizeof data, files[i]))) WriteFile(GetStdHandle(handles[i]), data, size, &size, NULL);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
