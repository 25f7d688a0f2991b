"""The one way in which commands and the API write a user's files.

An output never replaces an input. It replaces another file only if that is an earlier output of
the same kind, or by force. All outputs of one transaction appear together, or none does.
"""

from simgap_ros.outputs.kinds import FileKind, FolderKind
from simgap_ros.outputs.transactions import claim, draft, note_input, transaction, write

__all__ = ["FileKind", "FolderKind", "claim", "draft", "note_input", "transaction", "write"]
