"""The workbench and the comparison widget. Each gets events from its page, and answers with traits."""

from collections.abc import Mapping
from typing import Any

Event = Mapping[str, Any]
"""A message from the page. Its "action" says what the user did."""
