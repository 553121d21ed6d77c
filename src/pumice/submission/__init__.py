"""Takes recorded commands to the queues, and moves data between the host and resources."""
