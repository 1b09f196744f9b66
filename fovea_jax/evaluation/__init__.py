"""Many trials in bounded memory."""
