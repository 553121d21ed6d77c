"""What particular drivers get wrong. Pumice works around each fault, or refuses what would meet it."""

from __future__ import annotations

import re


class Faults:
    """Those of one driver, from `Adapter.driver`."""

    def __init__(self, driver: str) -> None:
        found = re.match(r"llvmpipe Mesa (\d+)", driver)
        lavapipe = driver.startswith("llvmpipe")
        before_24 = found is not None and int(found[1]) < 24  # Debian 12 has 22
        before_26 = found is not None and int(found[1]) < 26
        swiftshader = driver.startswith("SwiftShader")

        # Draws
        self.fetches_past_ranges = before_26  # of vertices, even with robustBufferAccess2
        self.ignores_index_offsets = before_24  # in indirect draws
        self.keeps_draw_counts = lavapipe  # and applies them to later indirect draws
        self.barriers_miss_earlier_draws = before_24  # those of another command buffer
        self.allocates_whole_tables = lavapipe  # a set gets its layout's full length, whatever is asked for
        # Passes
        self.draws_one_view = before_24  # with multiview
        self.keeps_views = lavapipe  # until another pass begins, it writes a timestamp for each view of the last
        self.misplaces_color_resolves = before_24  # to mip 0 and layer 0
        self.misplaces_depth_resolves = lavapipe
        # Transfers
        self.copies_both_aspects = lavapipe  # when asked for depth or stencil alone
        self.brightens_srgb_blits = lavapipe  # by up to half a code of 8 bits
        self.brightens_unorm_blits = before_26
        self.filters_past_flipped_edges = swiftshader
        self.samples_only_2d_blocks = swiftshader  # of compressed formats
