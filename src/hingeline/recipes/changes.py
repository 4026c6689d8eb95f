"""What tuning made of a recipe, in a few lines."""

from typing import Any

from hingeline.base.wording import counted, quoted
from hingeline.recipes.base import Recipe


def changes(before: Recipe, after: Recipe) -> list[str]:
    if before.kind != "table":
        return [new for old, new in zip(before.describe(), after.describe(), strict=True) if new != old]
    plain: Any = before
    table: Any = after
    used, lines = [column.name for _, column in table.placed], []
    if len(used) < len(plain.placed):
        lines.append(f"the model uses {counted(len(used), 'column')}: {', '.join(map(quoted, used))}")
    if table.curves and not plain.curves:
        knots = sum(len(curve.knots) for curve in table.curves.values())
        lines.append(f"curves for {counted(len(table.curves), 'column')}, with {knots:,} knots")
    elif not table.curves and any(encoder.flat_ends for encoder in table.lines.values()):
        lines.append("every number has a straight line")
    pairs = zip(table.columns, plain.describe(), table.describe(), strict=True)
    return lines + [new for column, old, new in pairs if column.role == "text" and new != old]
