"""A job's output, which commits at one point, and the scratch space that leads up to it."""

from kubereduce.io.commit.commit import Output
from kubereduce.io.commit.growing import open_output
from kubereduce.io.commit.layout import checked_folder_name, new_run, run_of_job
from kubereduce.io.commit.parts import Part
from kubereduce.io.commit.reading import committed_parts, list_folder
from kubereduce.io.commit.workspace import claim_job_folder, job_folder, local_workspace

__all__ = [
    "Output",
    "Part",
    "checked_folder_name",
    "claim_job_folder",
    "committed_parts",
    "job_folder",
    "list_folder",
    "local_workspace",
    "new_run",
    "open_output",
    "run_of_job",
]
