"""An image's mips, one by one."""

from pumice.resources.texels import texture_of


def each_mip(image):
    return [image.view(mip=mip) for mip in range(image.mips)]


def as_stored(view):
    """The first mip as [z, y, x, channel], with depth as its codes."""
    return texture_of(view, everything=False).levels[0]
