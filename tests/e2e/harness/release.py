"""The Helm release of the operator, which is shared by all tests and put back as it was before each."""

import json

from tests.e2e.harness.bucket import SECRET_NAME
from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.shell import ROOT, fingerprint
from tests.e2e.harness.waiting import wait_for

NAME = "kubereduce"
NAMESPACE = "kubereduce-e2e-system"
CHART = ROOT / "charts/kubereduce"
FINGERPRINT = "e2e.kubereduce.dev/fingerprint"
HELM_FLAGS = (
    "--force-conflicts",  # Take back the fields that `_scale` and `_swap_image` set.
    "--disable-openapi-validation",  # The API server validates too, and this doubles an emulated Helm's time.
    "--history-max=2",
)


class Release:
    def __init__(self, cluster, node_selector):
        self.cluster, self.kube = cluster, cluster.kube.within(NAMESPACE)
        self.image = cluster.access.image
        no_metadata_service = {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}
        self.values = {
            "nodeSelector": node_selector,
            "storage": {"endpoint": cluster.access.s3_endpoint, "secretName": SECRET_NAME},
            "jobTemplate": {"spec": {"containers": [{"name": "main", "env": [no_metadata_service]}]}},
            # Tests run side by side and mostly wait, on nodes that may have two CPUs.
            "jobResources": {role: {"requests": {"cpu": "50m"}} for role in ("map", "reduce")},
            "cleanup": {"afterSeconds": 7 * 86400},  # Or each test's jobs would start pods during the next test.
        }

    def install(self, chart=CHART, **values):
        """Have the chart installed with these extra values, and its pods ready. Quick if that is so already."""
        values = self.values | values
        wanted = fingerprint(chart, extra=json.dumps(values))
        deployment = self.kube.get("Deployment", NAME)
        if not deployment or deployment["spec"]["template"]["metadata"]["annotations"].get(FINGERPRINT) != wanted:
            repository, _, tag = self.image.rpartition(":")
            values |= {"image": {"repository": repository, "tag": tag}, "podAnnotations": {FINGERPRINT: wanted}}
            self.helm("upgrade", "--install", NAME, chart, *HELM_FLAGS, "--values", "-", input=json.dumps(values))
        else:
            self._swap_image(deployment["spec"]["template"]["spec"]["containers"][0])
            if not deployment["spec"]["replicas"]:
                self._scale(1)
        self.wait_ready()

    def uninstall(self):
        self.helm("uninstall", NAME)
        wait_for(lambda: not self.pods(), "the operator's pods to go")

    def helm(self, *arguments, **options):
        return self.cluster.run_tool("helm", "--namespace", NAMESPACE, *arguments, **options)

    def pods(self):
        return self.kube.list("Pod", labels="app.kubernetes.io/component=operator")

    def logs(self):
        return "".join(self.kube.logs(name_of(pod)) for pod in self.pods())

    def kill(self):
        """Force-delete the operator's pods. Kubernetes starts others."""
        for pod in self.pods():
            self.kube.delete("Pod", name_of(pod), force=True)

    def stop(self):
        self._scale(0)
        wait_for(lambda: not self.pods(), "the operator's pods to go")

    def start(self):
        self._scale(1)
        self.wait_ready()

    def wait_ready(self):
        wait_for(self._rolled_out, "the operator to be ready")

    def _scale(self, replicas):
        self.kube.patch("Deployment", NAME, {"spec": {"replicas": replicas}})

    def _swap_image(self, container):
        """After a change of source alone, this spares a Helm upgrade, which is slow under emulation."""
        if container["image"] != self.image:
            swapped = json.loads(json.dumps(container).replace(container["image"], self.image))
            self.kube.patch("Deployment", NAME, {"spec": {"template": {"spec": {"containers": [swapped]}}}})

    def _rolled_out(self):
        spec, pods = self.kube.get("Deployment", NAME)["spec"], self.pods()
        for pod in pods:
            for container in pod["status"].get("containerStatuses", []):
                looping = container["state"].get("waiting", {}).get("reason") == "CrashLoopBackOff"
                if looping and container["restartCount"] > 1 and self._is_current(pod, spec):
                    raise RuntimeError(f"the operator keeps crashing:\n{self.kube.logs(name_of(pod), tail=60)}")
        ready = [pod for pod in pods if self._is_current(pod, spec) and condition_of(pod, "Ready")]
        return len(pods) == len(ready) == spec["replicas"]

    def _is_current(self, pod, deployment_spec):
        wanted = deployment_spec["template"]["metadata"]["annotations"][FINGERPRINT], self.image
        actual = pod["metadata"]["annotations"].get(FINGERPRINT), pod["spec"]["containers"][0]["image"]
        return actual == wanted and "deletionTimestamp" not in pod["metadata"]
