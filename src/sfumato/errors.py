"""What Sfumato raises and warns of."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line with the cause and the remedy."""


class SfumatoWarning(UserWarning):
    """A result was produced, but there is a reason to doubt it."""


class MergedCentersWarning(SfumatoWarning):
    """Fewer distinct clusters came out than were asked for."""
