// Remaps alpha so that, in each mip of each layer, the same share of texels passes a cutoff as in the first mip.
//
// The most opaque texels pass. Two rounds of counting into 256 bins find which: by alpha, and then, among equals, by
// an ordered dither. Without the second, a fine pattern that averages to one value would pass or vanish as a whole.

// The words of a tally. Each mip has one for each layer.
const uint COUNTS = 0;
const uint COVERED = 256; // in the first mip's, its texels that pass
const uint WANTED = 257;  // texels that are still to be picked
const uint LINES = 258;   // the bin where each round drew the line
const uint TALLY = 260;

uint bin_of(float alpha) { return uint(clamp(alpha, 0, 1) * 255 + 0.5); }

uint bayer(uvec2 at) {
    uint rank = 0;
    for (uint bit = 0; bit < 4; bit++)
        rank = rank << 2 | ((at.x ^ at.y) >> bit & 1) << 1 | at.y >> bit & 1;
    return rank;
}

void clear(uint first, uint words) {
    for (uint word = 0; word < words; word++)
        word_at(wide, first + word).value = 0;
}

void increment(uint word) { atomicAdd(word_at(wide, word).value, 1); }

void measure(uint tallies, uint texel) {
    if (load(0, texel)[max(ALPHA, 0)] >= cutoff * opaque * 0.999999)
        increment(tallies + texel / texels_of(0) * TALLY + COVERED);
}

// Finds the bin above which too few texels lie, and with which enough do. Of several, it takes the nearest to `home`.
void cut(uint tallies, uint number, bool by_rank) {
    uint tally = tallies + number * TALLY, home = by_rank ? 0 : bin_of(cutoff);
    float share = float(texels_of(number / layers)) / float(texels_of(0));
    uint covered = word_at(wide, tallies + number % layers * TALLY + COVERED).value;
    uint wanted = by_rank ? word_at(wide, tally + WANTED).value : uint(float(covered) * share + 0.5);
    uint above = 0, bin = 255;
    for (; bin > 0; bin--) {
        uint with = above + word_at(wide, tally + COUNTS + bin).value;
        if (with > wanted || (with == wanted && bin <= home))
            break;
        above = with;
    }
    word_at(wide, tally + LINES + uint(by_rank)).value = bin;
    word_at(wide, tally + WANTED).value = wanted - above;
    clear(tally + COUNTS, by_rank ? 0 : 256);
}

// The line moves to the cutoff, while transparent and opaque stay as they are.
float remap(float alpha, uint line_bin, bool passes) {
    float line = line_bin == bin_of(cutoff) ? cutoff : float(line_bin) / 255;
    if (passes)
        return max(passing, line < 1 ? 1 - (1 - alpha) * (1 - cutoff) / (1 - line) : alpha);
    return min(failing, line > 0 ? alpha * cutoff / line : alpha);
}

// `place` counts the texels of all the mips after the first.
void count_or_remap(uint tallies, uint place, uint phase) {
    uint mip = 1, index = place;
    for (; index >= room_of(mip); mip++)
        index -= room_of(mip);
    if (index >= layers * texels_of(mip))
        return;
    uint tally = tallies + (mip * layers + index / texels_of(mip)) * TALLY;
    Word held = word_at(wide, place * CHANNELS + max(ALPHA, 0));
    float alpha = uintBitsToFloat(held.value) / opaque;
    uint bin = bin_of(alpha), line_bin = word_at(wide, tally + LINES).value;
    uint rank = bayer(uvec2(index % size_of(mip).x, index / size_of(mip).x));
    if (phase == COUNT_ALPHAS)
        increment(tally + COUNTS + bin);
    else if (phase == COUNT_RANKS && bin == line_bin)
        increment(tally + COUNTS + rank);
    else if (phase == REMAP) {
        uint line_rank = word_at(wide, tally + LINES + 1).value + uint(word_at(wide, tally + WANTED).value == 0);
        bool passes = bin > line_bin || (bin == line_bin && rank >= line_rank);
        held.value = floatBitsToUint(remap(alpha, line_bin, passes) * opaque);
    }
}
