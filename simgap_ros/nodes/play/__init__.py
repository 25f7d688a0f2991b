"""`simgap play`: the only code that commands an arm."""
