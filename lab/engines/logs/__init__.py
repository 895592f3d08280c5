"""A logged request and its response, replayed on a model."""

from lab.engines.logs.replaying import MAX_LOG, Log, LogReplay
from lab.engines.logs.request import prompt_of
from lab.engines.logs.response import read_response

__all__ = ["MAX_LOG", "Log", "LogReplay", "prompt_of", "read_response"]
