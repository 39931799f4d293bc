"""The spec and status of a ScheduledMapReduceJob, which has CronJob's fields and their meanings."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from kubereduce.spec.base import Check, Count, Name, Reported, Section
from kubereduce.spec.job import JobSpec
from kubereduce.spec.pods import TemplateMetadata

SCHEDULE_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_VALUES = (
    "[0-5]?[0-9]",
    "[01]?[0-9]|2[0-3]",
    "0?[1-9]|[12][0-9]|3[01]",
    "0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    "[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)",
)


def _cron_field(value: str) -> str:
    item = f"([*?]|({value})(-({value}))?)(/[1-9][0-9]?)?"
    return f"{item}(,{item})*"


class JobTemplate(Section, frozen=True):
    spec: JobSpec
    """The job. In its paths, locality prefixes and params, `{scheduledTime}` stands for the time of the run."""
    metadata: TemplateMetadata = TemplateMetadata()
    """Labels and annotations for the jobs."""


class ScheduleSpec(Section, frozen=True):
    schedule: Annotated[str, Meta(max_length=256)]
    """When to run, in cron's five fields, or as @hourly, @daily, @weekly, @monthly or @yearly."""
    job_template: JobTemplate
    """The job to create each time. A change applies to later runs."""
    time_zone: Name = "UTC"
    """The time zone of the schedule and of `{scheduledTime}`, such as `Europe/Paris`."""
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    """If an earlier run has not finished: run beside it, wait for it, or delete it."""
    starting_deadline_seconds: Count | None = None
    """Skip a run that cannot start within this long of its time. Of several missed runs, only the last starts."""
    suspend: bool = False
    """Start no more runs. Those that have started go on."""
    successful_jobs_history_limit: Count = 3
    """How many succeeded jobs to keep."""
    failed_jobs_history_limit: Count = 1
    """How many failed jobs to keep."""

    checks: ClassVar = (
        Check(
            f"self.schedule.matches('^({'|'.join(SCHEDULE_ALIASES)}|{' +'.join(map(_cron_field, _CRON_VALUES))})$')",
            "write schedule as five cron fields, such as '30 2 * * *', or as @hourly, @daily, @weekly, @monthly or "
            "@yearly; a time zone goes in timeZone",
        ),
    )


class ScheduleStatus(Reported, frozen=True):
    active: list[str] = []
    """The names of the jobs that have not finished."""
    last_schedule_time: datetime | None = None
    """The scheduled time of the last run that was started."""
    last_successful_time: datetime | None = None
    """When a run last succeeded."""
    next_schedule_time: datetime | None = None
    """When the next run is due."""
    message: str = ""
    """Why a run that is due has not started."""
    observed_generation: int = 0
    """The generation of the spec that this status reflects."""
