#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT uint depth;
void main() { depth = uint(gl_HitTEXT - 0.5); }
