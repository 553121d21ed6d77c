"""What IPython and its notebooks show of images and buffers."""
