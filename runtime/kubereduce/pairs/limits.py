"""What a typed column can hold, in a frame and in a file alike."""

MAX_DIGITS = 38
MAX_FIELDS = 4096
MAX_NESTING = 24
