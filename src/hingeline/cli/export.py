"""Write a model as ONNX or as one SQL query, to predict without Hingeline."""

from argparse import ArgumentParser, Namespace

from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import say_titled

_SHOWN = 100  # inputs


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "-o", "--output", type=options.path, required=True, metavar="FILE", help="ending in .onnx or .sql"
    )
    add = parser.add_argument_group("SQL").add_argument
    add("--table", metavar="NAME", help="the table or view to score, perhaps as SCHEMA.NAME")
    add("--dialect", choices=("sqlite", "duckdb", "postgresql"), help="default: sqlite")
    add = parser.add_argument_group("ONNX").add_argument
    add(
        "--classifier-only",
        action="store_true",
        help="leave out the preprocessing; the input is the features",
    )
    add("--float32", action="store_true", help="take and multiply a matrix in float32 (default: float64)")


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.model])
    from hingeline.model import load

    exported = load(args.model).export(
        args.output,
        table=args.table,
        dialect=args.dialect,
        classifier_only=args.classifier_only,
        float32=args.float32,
    )
    inputs = [f"{name}: {meaning}" for name, meaning in exported.inputs]
    say_titled("Inputs", inputs[:_SHOWN] + [f"and {len(inputs) - _SHOWN:,} more"] * (len(inputs) > _SHOWN))
    say_titled("Outputs", [f"{name}: {meaning}" for name, meaning in exported.outputs])
    say_titled("Checked", [exported.check])
    say_titled("Saved", [str(args.output)])
