"""The kinds of recipe that a model file can name."""

from hingeline.recipes.base import Recipe

# The kinds, and what a user may pass to each one's `learn`.
RECIPE_OPTIONS = {
    "matrix": ("labels", "label_separator"),
    "table": (
        *("target", "label_separator", "roles", "sheet", "encoding", "decimal", "dates", "features"),
        *("weights", "groups", "time", "curves"),
    ),
    "parquet": ("target", "label_separator", "roles", "weights", "groups", "time"),
    "image": (
        *("labels", "target", "label_separator", "features", "bgr", "mirror"),
        *("weights", "groups", "time"),
    ),
    "text": ("labels", "label_separator", "features", "encoding"),
}


def recipe_class(kind: str) -> type[Recipe]:
    """Imported on demand: each kind brings its own libraries."""
    if kind == "matrix":
        from hingeline.recipes.matrix import MatrixRecipe

        return MatrixRecipe
    if kind == "table":
        from hingeline.recipes.table import TableRecipe

        return TableRecipe
    if kind == "parquet":
        from hingeline.recipes.parquet import ParquetRecipe

        return ParquetRecipe
    if kind == "text":
        from hingeline.recipes.text import TextRecipe

        return TextRecipe
    from hingeline.recipes.image import ImageRecipe

    return ImageRecipe
