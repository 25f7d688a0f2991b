"""Keep a robot arm's digital twin true while the arm works. The public API is `simgap_ros.api`."""

from pkgutil import extend_path

# Run from a checkout, this folder would hide the installed one, which holds the generated messages.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"
