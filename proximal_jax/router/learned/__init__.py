"""The trained router: what it reads, its network, and its calibrated answer."""
