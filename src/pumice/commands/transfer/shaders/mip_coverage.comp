// Remaps alpha so that, in each mip of each layer, the same share of texels passes a cutoff as in the first mip.
//
// The most opaque texels pass. Two rounds of counting into 256 bins find which: by alpha, and then, among equals, by
// an ordered dither. Without the second, a fine pattern that averages to one value would pass or vanish as a whole.
#version 450
layout(local_size_x = 64) in;

struct Tally {
    uint covered; // in the first mip's tally, its texels that pass
    uint wanted;  // texels that are still to be picked
    uint bin[2];  // where each round drew the line
    uint counts[256];
};

layout(binding = 0) buffer Source { uint words[]; } source;
layout(binding = 1) buffer Target { Tally tallies[]; } target; // for each mip, one for each layer

#include "texels.glsl"

layout(constant_id = 4) const int ALPHA = 3;

const uint MEASURE = 0, COUNT_ALPHAS = 1, CUT_ALPHAS = 2, COUNT_RANKS = 3, CUT_RANKS = 4, REMAP = 5;
const uint ALIGNMENT = 256; // MEASURE reads the first mip. The other phases read the rest, which start at such multiples.

layout(push_constant) uniform Job {
    uint first, count, source_start; // as in mip_reduce; the phases that cut count tallies instead
    uint phase;
    uvec3 top; // the size of the first mip
    uint layers;
    float opaque; // alpha 1, as it is stored
    float cutoff, failing, passing; // the last two are the nearest alphas on either side that the format holds
};

uint bin_of(float alpha) { return uint(clamp(alpha, 0, 1) * 255 + 0.5); }

uvec3 size_of(uint mip) { return max(top >> mip, 1); }

uint texels_of(uint mip) { return size_of(mip).x * size_of(mip).y * size_of(mip).z; }

uint bayer(uvec2 at) {
    uint rank = 0;
    for (uint bit = 0; bit < 4; bit++)
        rank = rank << 2 | ((at.x ^ at.y) >> bit & 1) << 1 | at.y >> bit & 1;
    return rank;
}

// Finds the bin above which too few texels lie, and with which enough do. Of several, it takes the nearest to `home`.
void cut(uint tally, uint round, uint home) {
    float share = float(texels_of(tally / layers)) / float(texels_of(0));
    uint wanted = uint(float(target.tallies[tally % layers].covered) * share + 0.5);
    if (round > 0)
        wanted = target.tallies[tally].wanted;
    uint above = 0, bin = 255;
    for (; bin > 0; bin--) {
        uint with = above + target.tallies[tally].counts[bin];
        if (with > wanted || (with == wanted && bin <= home))
            break;
        above = with;
    }
    target.tallies[tally].bin[round] = bin;
    target.tallies[tally].wanted = wanted - above;
    for (bin = 0; bin < 256; bin++)
        target.tallies[tally].counts[bin] = 0;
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
        cut(layers + index, uint(phase == CUT_RANKS), phase == CUT_RANKS ? 0 : bin_of(cutoff));
        return;
    }
    uint place = source_start + index, mip = 0;
    if (phase != MEASURE)
        for (mip = 1; index >= layers * texels_of(mip); mip++) {
            uint room = (layers * texels_of(mip) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
            if (index < room)
                return;
            index -= room;
        }
    uvec3 size = size_of(mip);
    uint tally = mip * layers + index / texels_of(mip);
    float stored = load(place)[ALPHA], alpha = stored / opaque;
    uint bin = bin_of(alpha), line_bin = target.tallies[tally].bin[0];
    uint rank = bayer(uvec2(index % size.x, index / size.x));
    if (phase == MEASURE && stored >= cutoff * opaque * 0.999999)
        atomicAdd(target.tallies[tally].covered, 1);
    else if (phase == COUNT_ALPHAS)
        atomicAdd(target.tallies[tally].counts[bin], 1);
    else if (phase == COUNT_RANKS && bin == line_bin)
        atomicAdd(target.tallies[tally].counts[rank], 1);
    else if (phase == REMAP) {
        uint line_rank = target.tallies[tally].bin[1] + uint(target.tallies[tally].wanted == 0);
        bool passes = bin > line_bin || (bin == line_bin && rank >= line_rank);
        source.words[place * CHANNELS + ALPHA] = floatBitsToUint(remap(alpha, line_bin, passes) * opaque);
    }
}
