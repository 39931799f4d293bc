"""The errors that users see. Each message names its cause and stands alone, without a traceback of ours."""


class KubereduceError(Exception):
    """A fault that another attempt would meet again, so the job fails at once."""


class UsageError(KubereduceError):
    """The job was asked for wrongly: an unknown option, a bad parameter, a missing program."""


class InputError(KubereduceError):
    """The input is missing, unreadable, malformed or has changed."""


class OutputError(KubereduceError):
    """The output exists already, was won by another job, or cannot hold a value."""


class StorageError(KubereduceError):
    """The store refuses us or cannot be reached."""


class TransientStorageError(StorageError):
    """The store was reachable and then kept failing. A task that meets this is retried."""


class ProgramError(KubereduceError):
    """The program broke a rule of the programming model."""


class JobFailed(KubereduceError):
    """A task used up its attempts. The user's own exception, where there was one, is the `__cause__`."""


class Superseded(KubereduceError):
    """A newer coordinator has taken over this job. The old one must stop and touch nothing."""
