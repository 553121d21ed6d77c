// Runs the passes that make mips. One workgroup can run several in turn, which spares small ones a dispatch each.
#version 450
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 128) in;

// Passes 1 to mips - 1 each make that mip. These follow, counted from `mips`. Without a cutoff, there is only PACK.
const uint CLEAR = 0, MEASURE = 1, COUNT_ALPHAS = 2, CUT_ALPHAS = 3, COUNT_RANKS = 4, CUT_RANKS = 5, REMAP = 6, PACK = 7;

layout(constant_id = 4) const int ALPHA = -1; // the channel that weights the others
layout(constant_id = 5) const bool NEAREST = false;
layout(constant_id = 6) const bool KEEPS_COVERAGE = false;

layout(push_constant) uniform Job {
    uint first_pass, last_pass;
    uvec2 stored; // the address of mip 0 in the image's format, and after PACK, of the others
    uvec2 wide;   // of the others with a word for each channel, and then the tallies
    uint top[3];  // the size of mip 0
    uint mips, layers;
    float opaque; // alpha 1, as it is stored
    float cutoff, failing, passing; // the last two are the nearest alphas on either side that the format holds
};

// A descriptor could not reach all of a large image.
layout(buffer_reference, buffer_reference_align = 4) workgroupcoherent buffer Word { uint value; };

Word word_at(uvec2 address, uint word) {
    uint carry, low = uaddCarry(address.x, word << 2, carry);
    return Word(uvec2(low, address.y + (word >> 30) + carry));
}

uvec3 size_of(uint mip) { return max(uvec3(top[0], top[1], top[2]) >> mip, 1); }

uint texels_of(uint mip) { return size_of(mip).x * size_of(mip).y * size_of(mip).z; } // in one layer

uint room_of(uint mip) { return (layers * texels_of(mip) + 3) & ~3u; } // so that each starts at a whole word

uint start_of(uint mip) {
    uint start = 0;
    for (uint before = 1; before < mip; before++)
        start += room_of(before);
    return start;
}

#include "texels.glsl"
#include "mip_reduce.glsl"
#include "mip_coverage.glsl"
#include "mip_pack.glsl"

#define EACH(count) for (uint index = gl_GlobalInvocationID.x; index < (count); index += gl_NumWorkGroups.x * gl_WorkGroupSize.x)

void run(uint pass) {
    uint start = start_of(min(pass, mips)), phase = KEEPS_COVERAGE ? pass - mips : PACK;
    uint tallies = start * CHANNELS;
    if (pass < mips)
        EACH(layers * texels_of(pass)) reduce(pass, start, index);
    else if (phase == CLEAR)
        EACH(mips * layers) clear(tallies + index * TALLY, TALLY);
    else if (phase == MEASURE)
        EACH(layers * texels_of(0)) measure(tallies, index);
    else if (phase == CUT_ALPHAS || phase == CUT_RANKS)
        EACH((mips - 1) * layers) cut(tallies, layers + index, phase == CUT_RANKS);
    else if (phase != PACK)
        EACH(start) count_or_remap(tallies, index, phase);
    else
        EACH(start / GROUP) pack(index);
}

void main() {
    for (uint pass = first_pass; pass <= last_pass; pass++) {
        if (pass > first_pass)
            controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
        run(pass);
    }
}
