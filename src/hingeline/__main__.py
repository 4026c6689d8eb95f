"""`python -m hingeline`."""

from hingeline.cli import main

raise SystemExit(main())
