@ cdecl shaderc_compiler_initialize() initialize
@ cdecl shaderc_compile_options_initialize() options_initialize
@ cdecl shaderc_compile_options_set_target_env(ptr long long) set_target_env
@ cdecl shaderc_compile_options_set_auto_bind_uniforms(ptr long) set_auto_bind_uniforms
@ cdecl shaderc_compile_options_set_forced_version_profile(ptr long long) set_version
@ cdecl shaderc_compile_options_add_macro_definition(ptr ptr long ptr long) add_macro
@ cdecl shaderc_compile_options_set_include_callbacks(ptr ptr ptr ptr) set_include_callbacks
@ cdecl shaderc_compile_options_release(ptr) options_release
@ cdecl shaderc_compile_into_spv(ptr ptr long long str str ptr) compile
@ cdecl shaderc_result_get_compilation_status(ptr) get_status
@ cdecl shaderc_result_get_bytes(ptr) get_bytes
@ cdecl shaderc_result_get_length(ptr) get_length
@ cdecl shaderc_result_get_error_message(ptr) get_message
@ cdecl shaderc_result_release(ptr) release
