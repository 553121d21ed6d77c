// Linux's shaderc, in the calling convention of Windows. shaderc.spec gives the functions their names.
#include <shaderc/shaderc.h>

#define WINDOWS __attribute__((ms_abi))

WINDOWS void *initialize(void) { return shaderc_compiler_initialize(); }
WINDOWS void *options_initialize(void) { return shaderc_compile_options_initialize(); }
WINDOWS void options_release(void *options) { shaderc_compile_options_release(options); }
WINDOWS int get_status(void *result) { return shaderc_result_get_compilation_status(result); }
WINDOWS const char *get_bytes(void *result) { return shaderc_result_get_bytes(result); }
WINDOWS size_t get_length(void *result) { return shaderc_result_get_length(result); }
WINDOWS const char *get_message(void *result) { return shaderc_result_get_error_message(result); }
WINDOWS void release(void *result) { shaderc_result_release(result); }

WINDOWS void set_target_env(void *options, int target, int version) {
  shaderc_compile_options_set_target_env(options, target, version);
}

WINDOWS void set_auto_bind_uniforms(void *options, bool on) {
  shaderc_compile_options_set_auto_bind_uniforms(options, on);
}

WINDOWS void set_version(void *options, int version, int profile) {
  shaderc_compile_options_set_forced_version_profile(options, version, profile);
}

WINDOWS void add_macro(void *options, char *name, size_t name_length, char *value, size_t value_length) {
  shaderc_compile_options_add_macro_definition(options, name, name_length, value, value_length);
}

WINDOWS void *compile(void *compiler, char *text, size_t length, int kind, char *name, char *entry, void *options) {
  return shaderc_compile_into_spv(compiler, text, length, kind, name, entry, options);
}

// Pumice passes no user data and frees nothing in the second callback, so the user data can hold the first.
typedef WINDOWS shaderc_include_result *Resolve(void *, const char *, int, const char *, size_t);

static shaderc_include_result *resolve(void *callback, const char *name, int form, const char *includer, size_t depth) {
  return ((Resolve *)callback)(NULL, name, form, includer, depth);
}

static void release_include(void *callback, shaderc_include_result *include) {}

WINDOWS void set_include_callbacks(void *options, Resolve *callback, void *releaser, void *user) {
  shaderc_compile_options_set_include_callbacks(options, resolve, release_include, callback);
}
