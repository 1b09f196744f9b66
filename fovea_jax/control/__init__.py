"""Memory, gaze policies and stopping rules."""
