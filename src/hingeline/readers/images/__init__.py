"""Pictures from folders, files and arrays."""
