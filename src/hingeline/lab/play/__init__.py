"""The playground: `board` is what is on show, `panels` draws it, and `window` lets a person change it."""
