"""The NVIDIA GPU backends. Importing them loads nothing of CUDA."""
