// Remaps a mip's alpha so that, in each layer, the same share of texels passes a cutoff as in the first mip.
//
// The most opaque texels pass. Two rounds of counting into 256 bins find which: by alpha, and then, among equals, by
// an ordered dither. Without the second, a fine pattern that averages to one value would pass or vanish as a whole.
#version 450
layout(local_size_x = 64) in;

struct Tally {
    uint covered; // texels of the first mip that pass
    uint wanted;  // texels that are still to be picked
    uint bin[2];  // where each round drew the line
    uint counts[256];
};

layout(binding = 0) buffer Source { uint words[]; } source;
layout(binding = 1) buffer Target { Tally tallies[]; } target; // one for each layer

#include "texels.glsl"

layout(constant_id = 4) const int ALPHA = 3;

const uint MEASURE = 0, COUNT_ALPHAS = 1, CUT_ALPHAS = 2, COUNT_RANKS = 3, CUT_RANKS = 4, REMAP = 5;

layout(push_constant) uniform Job {
    uint first, count, source_start; // as in mip_reduce; the phases that cut count layers instead
    uint phase;
    uvec3 size;
    float shrinkage; // this mip's texels over the first one's
    float opaque;    // alpha 1, as it is stored
    float cutoff, failing, passing; // the last two are the nearest alphas on either side that the format holds
};

uint bin_of(float alpha) { return uint(clamp(alpha, 0, 1) * 255 + 0.5); }

uint bayer(uvec2 at) {
    uint rank = 0;
    for (uint bit = 0; bit < 4; bit++)
        rank = rank << 2 | ((at.x ^ at.y) >> bit & 1) << 1 | at.y >> bit & 1;
    return rank;
}

// Finds the bin above which too few texels lie, and with which enough do. Of several, it takes the nearest to `home`.
void cut(uint layer, uint round, uint home) {
    uint wanted = round == 0 ? uint(float(target.tallies[layer].covered) * shrinkage + 0.5) : target.tallies[layer].wanted;
    uint above = 0, bin = 255;
    for (; bin > 0; bin--) {
        uint with = above + target.tallies[layer].counts[bin];
        if (with > wanted || (with == wanted && bin <= home))
            break;
        above = with;
    }
    target.tallies[layer].bin[round] = bin;
    target.tallies[layer].wanted = wanted - above;
    for (bin = 0; bin < 256; bin++)
        target.tallies[layer].counts[bin] = 0;
}

// The line moves to the cutoff, while transparent and opaque stay as they are.
float remap(float alpha, uint line_bin, bool passes) {
    float line = line_bin == bin_of(cutoff) ? cutoff : float(line_bin) / 255;
    if (passes)
        return max(passing, line < 1 ? 1 - (1 - alpha) * (1 - cutoff) / (1 - line) : alpha);
    return min(failing, line > 0 ? alpha * cutoff / line : alpha);
}

void main() {
    if (gl_GlobalInvocationID.x >= count)
        return;
    uint index = first + gl_GlobalInvocationID.x;
    if (phase == CUT_ALPHAS || phase == CUT_RANKS) {
        cut(index, uint(phase == CUT_RANKS), phase == CUT_RANKS ? 0 : bin_of(cutoff));
        return;
    }
    uint layer = index / (size.x * size.y * size.z);
    float stored = load(source_start + index)[ALPHA], alpha = stored / opaque;
    uint bin = bin_of(alpha), line_bin = target.tallies[layer].bin[0];
    uint rank = bayer(uvec2(index % size.x, index / size.x));
    if (phase == MEASURE && stored >= cutoff * opaque * 0.999999)
        atomicAdd(target.tallies[layer].covered, 1);
    else if (phase == COUNT_ALPHAS)
        atomicAdd(target.tallies[layer].counts[bin], 1);
    else if (phase == COUNT_RANKS && bin == line_bin)
        atomicAdd(target.tallies[layer].counts[rank], 1);
    else if (phase == REMAP) {
        uint line_rank = target.tallies[layer].bin[1] + uint(target.tallies[layer].wanted == 0);
        bool passes = bin > line_bin || (bin == line_bin && rank >= line_rank);
        source.words[(source_start + index) * CHANNELS + ALPHA] = floatBitsToUint(remap(alpha, line_bin, passes) * opaque);
    }
}
