"""Reads glTF 2.0 into the viewer's shapes."""

from pumice.viewer.gltf.nodes import read

__all__ = ["read"]
