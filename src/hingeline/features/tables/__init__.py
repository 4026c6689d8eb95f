"""Columns of a table as features: what each column is, and how each kind is encoded."""

# Here so that the command line can offer them without importing Arrow.
ROLES = ("number", "category", "date", "text", "id", "ignore")
DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy")
