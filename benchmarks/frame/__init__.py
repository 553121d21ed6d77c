"""A whole frame of a deferred renderer: 17 passes and dispatches, and 520 draws.

scene.py has the scene and the picture that it must give. The other modules draw it, each as its library's manual would.
"""
