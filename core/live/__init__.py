"""Naming speakers while they talk."""

from earmark.live.listener import Event, Listener, Stage
from earmark.live.sources import microphone

__all__ = ["Event", "Listener", "Stage", "microphone"]
