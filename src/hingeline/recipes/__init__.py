"""The kinds of recipe that a model file can name."""

from importlib import import_module

from hingeline.recipes.base import Recipe

# A fixed list, so that a file cannot choose what gets imported.
RECIPE_KINDS = {
    "matrix": "MatrixRecipe",
    "table": "TableRecipe",
    "image": "ImageRecipe",
    "parquet": "ParquetRecipe",
}
# What a user may pass to each kind's `learn`.
RECIPE_OPTIONS = {
    "matrix": ("labels",),
    "table": ("target", "roles", "sheet", "encoding", "decimal", "dates"),
    "parquet": ("target", "roles"),
    "image": ("labels", "features", "bgr"),
}


def recipe_class(kind: str) -> type[Recipe]:
    """Imported on demand: each kind brings its own libraries."""
    name = RECIPE_KINDS[kind]
    return getattr(import_module(f"hingeline.recipes.{kind}"), name)
