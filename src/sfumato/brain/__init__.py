"""What is particular to brains, on arrays and voxel sizes."""
