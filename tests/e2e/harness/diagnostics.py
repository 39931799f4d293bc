"""What a person would look at after a failure, gathered before the namespace goes."""

import yaml

from tests.e2e.harness.kube import ApiError, name_of

LOG_LINES = 40


def describe(sandbox):
    kube, operator = sandbox.kube, sandbox.cluster.operator
    sections = {f"status of {name_of(job)}": yaml.safe_dump(job.get("status")) for job in kube.list("MapReduceJob")}
    sections["pods seen"] = "\n".join(map(pod_line, sandbox.recorder.seen()))
    sections["events"] = "\n".join(map(event_line, kube.list("Event")))
    for name, log in sandbox.recorder.crash_logs.copy().items():
        sections[f"log of {name}"] = log
    for key in sandbox.bucket.keys("_kubereduce/"):
        if key.endswith(".log"):
            sections[key] = "\n".join(sandbox.bucket.get(key).decode(errors="replace").splitlines()[-LOG_LINES:])
    for view in (kube, operator.kube):
        for pod in view.list("Pod"):
            try:
                sections[f"log of {name_of(pod)}"] = view.logs(name_of(pod), LOG_LINES)
            except ApiError as error:
                sections[f"log of {name_of(pod)}"] = str(error)
    return "\n".join(f"--- {title}\n{text.rstrip()}" for title, text in sections.items() if text.strip())


def pod_line(pod):
    status = pod["status"]
    states = [container["state"] for container in status.get("containerStatuses", [])]
    summary = [(name, each.get("reason"), each.get("exitCode")) for state in states for name, each in state.items()]
    deleted = " deleted" if pod["metadata"].get("deletionTimestamp") else ""
    return f"{name_of(pod)} on {pod['spec'].get('nodeName')}: {status.get('phase')}{deleted} {summary}"


def event_line(event):
    return f"{event['involvedObject']['name']} {event.get('reason')}: {event.get('message')}"
