"""Open a window in which to drag points and weights, and watch gradient descent."""

import signal
from argparse import ArgumentParser, Namespace

from hingeline.settings import LOSSES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--loss", choices=LOSSES, default="hinge", help="to start with (default: %(default)s)"
    )


def run(args: Namespace) -> None:
    from hingeline.lab import playground

    # A window's event loop swallows exceptions, and there is no file to tidy, so signals just end it.
    for number in signal.Signals:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    playground(loss=args.loss)
