"""How well `simgap validate` names faults, judges a twin and bounds its error."""
