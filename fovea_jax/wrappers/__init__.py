"""Functions from agent to agent and from sensor to sensor: controls, motor noise, lesions."""
