"""The errors that users see. Each message names its cause and stands alone, without a traceback of ours."""

from kubereduce.base.progress import Failure, History


class KubereduceError(Exception):
    """A fault that another attempt would meet again, so the job fails at once."""

    failure: Failure | None = None  # Of the task that it happened in.
    retried = False  # Set by the few kinds that another attempt may not meet.


class UsageError(KubereduceError):
    """The job was asked for wrongly: an unknown option, a bad parameter, a missing program."""


class InputError(KubereduceError):
    """The input is missing, unreadable, malformed or has changed."""


class OutputError(KubereduceError):
    """The output exists already, was won by another job, or cannot hold a value."""


class UploadLost(OutputError):
    """A part that waited for the commit as an unfinished upload is gone. The job's writes must be done again."""


class StorageError(KubereduceError):
    """The store refuses us or cannot be reached."""

    may_pass = False  # It has never answered: the address is wrong, or the store is down for the moment.


class TransientStorageError(StorageError):
    """The store was reachable and then kept failing. A task that meets this is retried."""

    retried = True


class KeptResultLost(StorageError):
    """An object in the reuse folder proved damaged or missing as it was read. The job computes it again."""


class ProgramError(KubereduceError):
    """The program broke a rule of the programming model."""


class InstallInterrupted(ProgramError):
    """pip kept failing, for a reason that may pass."""


class BrokenLaw(ProgramError):
    """A reduction gave two answers for the same values, so the job's own would depend on how they were split."""


class BadKeyInBatch(ProgramError):
    """A tuple key holds what is no key. Tuples are checked a batch at a time, so the record is not known."""


class JobFailed(KubereduceError):
    """The program raised, or a task used up its attempts. The user's own exception, if any, is the `__cause__`."""

    failure: Failure

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure
        self.history: History | None = None

    def __str__(self) -> str:
        return f"{self.failure.message}\n{self.failure.traceback}".rstrip()


class Superseded(KubereduceError):
    """A newer coordinator has taken over this job. The old one must stop and touch nothing."""
