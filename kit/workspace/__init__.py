"""The plain files in which trainers and the blender meet."""
