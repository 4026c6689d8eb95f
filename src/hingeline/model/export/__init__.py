"""A model as a file that needs no Hingeline: ONNX, or one SQL query."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hingeline.base.output import atomic_write, check_writable
from hingeline.base.wording import quoted
from hingeline.errors import InputError, import_extra
from hingeline.model.export.checking import Probe
from hingeline.model.folded.functions import Words
from hingeline.model.folded.pieces import Columns, in_pieces
from hingeline.recipes.matrix import MatrixRecipe

if TYPE_CHECKING:
    from hingeline.model import Model

_WAY_OUT = (
    "export the classifier alone to ONNX, with --classifier-only (classifier_only=True), and give it the "
    "features from `hingeline features` or model.read(data).X"
)


class Exported(NamedTuple):
    """What was written, as names with what each holds."""

    inputs: Sequence[tuple[str, str]]
    outputs: Sequence[tuple[str, str]]
    check: str


def export(
    model: "Model", path: Path, table: str | None, dialect: str | None, classifier_only: bool, float32: bool
) -> Exported:
    kind = path.suffix.lower()
    if kind not in (".onnx", ".sql"):
        raise InputError(f"{path}: the name must end in .onnx or .sql, which chooses the format")
    if kind == ".onnx" and (table is not None or dialect is not None):
        raise InputError(f"{path}: a table and a dialect apply only to SQL")
    if kind == ".sql" and (classifier_only or float32):
        raise InputError(f"{path}: the classifier alone and float32 apply only to ONNX")
    check_writable(path)
    if classifier_only:
        model = type(model)(model.fitted, MatrixRecipe(model.fitted.coef.shape[1]))
    columns = _columns_of(model)
    try:
        if kind == ".onnx":
            content, exported = _to_onnx(model, columns, float32)
        else:
            content, exported = _to_sql(model, columns, table, dialect or "sqlite")
    except UnicodeEncodeError as error:
        raise InputError(f"{quoted(error.object)} is not valid Unicode, so it cannot be exported") from error
    with atomic_write(path) as file:
        file.write(content)
    return exported


def _columns_of(model: "Model") -> Columns | None:
    if (kind := model.recipe.kind) in ("text", "image"):
        raise InputError(f"an export cannot reproduce {kind} features; {_WAY_OUT}")
    columns = in_pieces(model.fitted, model.recipe)
    if columns and (texts := [name for name, each in columns.functions.items() if isinstance(each, Words)]):
        raise InputError(
            f"an export cannot reproduce the text features of {', '.join(map(quoted, texts[:10]))}; train "
            f"without them (--role COLUMN=ignore), or {_WAY_OUT}"
        )
    return columns


def _to_onnx(model: "Model", columns: Columns | None, float32: bool) -> tuple[bytes, Exported]:
    import_extra("onnx", "onnx")
    runtime = import_extra("onnxruntime", "onnx")
    from hingeline.model.export.onnx import OnnxModel

    if model.recipe.kind != "table":
        columns = None
    elif float32:
        raise InputError("float32 applies only to a model of a matrix, or to the classifier alone")
    written = OnnxModel(model.fitted, model.recipe, columns, float32)
    probe = Probe(model, columns, float32=float32)
    check = probe.compare(*written.run(probe.cells), f"ONNX Runtime {runtime.__version__}")
    return written.content, Exported(written.inputs, written.outputs, check)


def _to_sql(
    model: "Model", columns: Columns | None, table: str | None, dialect: str
) -> tuple[bytes, Exported]:
    from hingeline.model.export.sql import Query
    from hingeline.model.export.sql_engines import trial_run

    if columns is None:
        raise InputError(
            "SQL needs a name for each number, and this model reads a matrix or lists of numbers; export it "
            "to ONNX, or train it on a table"
        )
    if not table:
        raise InputError("SQL needs the name of the table to score: give --table (table=)")
    query = Query(model.fitted, model.recipe, columns, dialect)
    content, probe = query.text(table).encode(), Probe(model, columns)
    return content, Exported(query.inputs, query.outputs, probe.compare(*trial_run(query, probe.cells)))
