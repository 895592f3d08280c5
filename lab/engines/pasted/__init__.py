"""Settings as people paste or save them: a shell command, JSON, YAML or Python. Nothing is executed."""

from lab.engines.pasted.named import Request, checked, mapping, text_of
from lab.engines.pasted.python_source import Code
from lab.engines.pasted.shell import shell_commands, unescaped

__all__ = ["Code", "Request", "checked", "mapping", "shell_commands", "text_of", "unescaped"]
