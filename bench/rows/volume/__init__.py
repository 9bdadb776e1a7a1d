"""Seven views of 512 × 512 pixels through 128³ voxels, and the VJP by their density."""
