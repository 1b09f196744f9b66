"""The one error that means "the caller can fix this"."""


class FoveaError(ValueError):
    """A mistake in a setting, file or input. The message names the cause and the fix."""
