"""The files that are generated from the resource types, so that none of them can disagree with the code."""

import yaml

from kubereduce.spec.base import GROUP
from kubereduce.spec.generate.crd import definition
from kubereduce.spec.generate.reference import reference_page
from kubereduce.spec.resources import MapReduceJob, ScheduledMapReduceJob

NOTICE = "Generated from runtime/kubereduce/spec by `python -m kubereduce.spec.generate`."


def generated_files() -> dict[str, str]:
    """The text of each file, by its path from the project's root."""
    files = {"docs/resource.md": f"<!-- {NOTICE} -->\n{reference_page()}"}
    for resource in (MapReduceJob, ScheduledMapReduceJob):
        text = f"# {NOTICE}\n{yaml.safe_dump(definition(resource), sort_keys=False, width=120)}"
        for folder in ("crds", "charts/kubereduce/files/crds"):
            files[f"{folder}/{resource.plural}.{GROUP}.yaml"] = text
    return files
