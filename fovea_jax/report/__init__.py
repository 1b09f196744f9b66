"""Tables and traces to files and figures."""
