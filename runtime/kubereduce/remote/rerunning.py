"""A new job from a finished one. It needs nothing of the old one afterwards, which may then be deleted."""

import re

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.kube import CONFIG_MAP
from kubereduce.remote import printed
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.manifest_file import JobWithFiles, helpers_in
from kubereduce.remote.resource import Stated
from kubereduce.remote.submitting import Submission
from kubereduce.spec import GROUP, MapReduceJob, Metadata, shorten
from kubereduce.spec.options import OUTPUT_MODES
from kubereduce.spec.runs import TIME_ANNOTATION

ORIGIN_ANNOTATION = f"{GROUP}/rerun-of"
_RANDOM_ENDING = re.compile(r"-[0-9a-f]{6}$")
_STEM_CHARACTERS = 56


def again(finished: SubmittedJob, stated: Stated) -> Submission:
    """`stated` overrides the old job, as it would a manifest."""
    old, name = finished.resource, finished.name
    if not old.status.finished:
        raise KubereduceError(f"the job {name} has not finished: it is {old.status.phase or 'Pending'}")
    spec, helpers = replace(old.spec, suspend=False), {}
    has_appended = old.status.phase == "Succeeded" and spec.options.append
    if has_appended and not stated.keys() & {"input", "output", *OUTPUT_MODES}:
        raise UsageError(f"the job {name} has appended its pairs already: to add them once more, give --append")
    if spec.output and is_for_printing(spec.output.path):
        spec = replace(spec, output=replace(spec.output, path=printed.output_for(spec, {}).path))
    if spec.files:
        if (files := finished.cluster.get(CONFIG_MAP, spec.files)) is None:
            raise KubereduceError(f"the ConfigMap {spec.files}, which held the helper files of {name}, is gone")
        if any(owner["uid"] == old.metadata.uid for owner in files["metadata"].get("ownerReferences", ())):
            spec, helpers = replace(spec, files=None), helpers_in(files)
    metadata = Metadata(
        generate_name=f"{shorten(_RANDOM_ENDING.sub('', name), _STEM_CHARACTERS)}-",
        namespace=finished.namespace,
        labels=_users_own(old.metadata.labels),
        annotations=_users_own(old.metadata.annotations) | {ORIGIN_ANNOTATION: name},
    )
    return Submission(stated, JobWithFiles(MapReduceJob(spec, metadata), helpers))


def _users_own(marks: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in marks.items() if key == TIME_ANNOTATION or not key.startswith(f"{GROUP}/")}
