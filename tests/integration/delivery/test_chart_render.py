"""What the chart renders. The end-to-end tests show that a cluster does what it means."""

import json
import os
import re

import pytest
import yaml
from prometheus_client import generate_latest

from kubereduce.engine.protocol.control import CONTROL_PORT, INVITATION_PORT, TASK_PORT
from kubereduce.spec import Resources
from kubereduce_operator import metrics
from kubereduce_operator.config import load_config
from tests.e2e.harness.shell import ROOT, find_tool, run

CHART = ROOT / "charts/kubereduce"
MANUAL = ROOT / "docs/operating.md"
LITERAL = "$(HOME) $$ \"quoted\" 'single' <a>&\n{{ .Values }}: #"
EVERYTHING = {
    "image": {"repository": "example.com:5000/mr", "tag": 20270101, "pullPolicy": "Always"},
    "imagePullSecrets": [{"name": "pull"}],
    "namespaces": ["team-a", "123"],
    "storage": {"endpoint": "https://store.example.com", "secretName": "keys", "caBundle": LITERAL},
    "jobTemplate": {
        "metadata": {"annotations": {"note": LITERAL}},
        "spec": {"containers": [{"name": "proxy", "image": "proxy"}, {"env": [{"name": "A", "value": "1"}]}]},
    },
    "replicas": 2,
    "podLabels": {"team": "data", "app.kubernetes.io/component": "would break the selector"},
    "tolerations": [{"operator": "Exists"}],
    "keySecretName": "my-key",
    "crds": {"install": False},
    "rbac": {"aggregate": False},
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
    "jobResources": {"map": {"limits": {"cpu": 2}}},
    "networkPolicy": {"enabled": True},
    "demoMinio": {"enabled": True, "image": "example.com/minio:1"},
}


def template(values, release="kubereduce", flags=(), **options):
    if not find_tool("helm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no helm: run tests/e2e/cluster/install.sh")
    values = {"image": {"repository": "mr"}} | values
    flags = (*flags, "--namespace", "system", "--kubeconfig", os.devnull, "--values", "-")
    return run(find_tool("helm"), "template", release, CHART, *flags, input=json.dumps(values), **options)


def render(values, release="kubereduce"):
    return [each for each in yaml.load_all(template(values, release).stdout, yaml.CSafeLoader) if each]


@pytest.fixture(scope="module")
def default():
    return render({})


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def of_kind(resources, *kinds):
    return [each for each in resources if each["kind"] in kinds]


def operator_pod(resources):
    pods = [deployment["spec"]["template"] for deployment in of_kind(resources, "Deployment")]
    return next(pod for pod in pods if pod["spec"]["containers"][0]["name"] == "operator")


def operator_config(resources, tmp_path):
    """As the operator reads it, after Kubernetes has expanded the variables."""
    (tmp_path / "key").write_text("k" * 32)
    variables = operator_pod(resources)["spec"]["containers"][0]["env"]
    environment = {
        each["name"]: re.sub(r"\$\$|\$\(HOME\)", lambda found: "$" if found[0] == "$$" else "/", each.get("value", "x"))
        for each in variables
    }
    return load_config(environment | {"KUBEREDUCE_KEY_FILE": str(tmp_path / "key")})


def operator_roles(resources):
    bound = {binding["roleRef"]["name"] for binding in of_kind(resources, "RoleBinding", "ClusterRoleBinding")}
    return [role for role in of_kind(resources, "Role", "ClusterRole") if role["metadata"]["name"] in bound]


def selects(selector, labels):
    return selector.items() <= labels.items()


def test_the_default_is_the_operator_and_its_admission_policy_alone(default, tmp_path):
    config = operator_config(default, tmp_path)

    assert config.namespaces == ()
    assert config.defaults.image == f"mr:{yaml.safe_load((CHART / 'Chart.yaml').read_text())['appVersion']}"
    assert len(of_kind(default, "Deployment")) == 1
    assert of_kind(default, "ValidatingAdmissionPolicyBinding")[0]["spec"]["validationActions"] == ["Deny"]
    assert of_kind(default, "NetworkPolicy", "ServiceMonitor", "PodDisruptionBudget") == []


def test_uninstalling_keeps_the_crds_their_policy_and_the_key_and_nothing_else(default):
    kept = [
        each for each in default if each["metadata"].get("annotations", {}).get("helm.sh/resource-policy") == "keep"
    ]

    assert sorted(each["kind"] for each in kept) == [
        "CustomResourceDefinition",
        "CustomResourceDefinition",
        "Secret",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ]


def test_every_render_is_the_same_and_leaves_each_secret_for_the_operator_alone_to_fill_in(default, everything):
    assert render(EVERYTHING) == everything
    [key] = of_kind(default, "Secret")
    assert "data" not in key
    assert [list(secret["data"]) for secret in of_kind(everything, "Secret")] == [["AWS_ACCESS_KEY_ID"]] * 3
    for resources in (default, everything):
        readable = {
            (role["metadata"]["namespace"], *rule["resourceNames"])
            for role in operator_roles(resources)
            for rule in role["rules"]
            if "secrets" in rule["resources"] and rule["verbs"] != ["create"]
        }
        assert readable == {
            (it["metadata"]["namespace"], it["metadata"]["name"]) for it in of_kind(resources, "Secret")
        }


def test_the_alerts_the_dashboard_and_the_manual_name_the_metrics_that_exist(everything):
    served = re.findall(r"# TYPE (kubereduce_\w+)", generate_latest().decode())
    served = {name for name in served if not name.endswith("_created")}
    [rules], [dashboard] = of_kind(everything, "PrometheusRule"), of_kind(everything, "ConfigMap")
    queries = [rule["expr"] for rule in rules["spec"]["groups"][0]["rules"]]
    queries += [panel["targets"][0]["expr"] for panel in json.loads(dashboard["data"]["kubereduce.json"])["panels"]]

    assert set(re.findall(r"(kubereduce_\w+?)(?:_count|_bucket)?\b", " ".join(queries))) <= served
    assert metrics.USAGE and not [name for name in served if f"`{name[11:]}`" not in MANUAL.read_text()]


def test_the_demo_store_names_no_user_on_openshift(everything):
    assert "runAsUser" in json.dumps(of_kind(everything, "Deployment"))
    values = {"demoMinio": {"enabled": True}, "crds": {"install": False}}
    assert "runAsUser" not in template(values, flags=["--api-versions", "security.openshift.io/v1"]).stdout


def test_the_crds_pass_through_the_template_unchanged(default):
    sources = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted((ROOT / "crds").glob("*.yaml"))]

    assert [crd["spec"] for crd in of_kind(default, "CustomResourceDefinition")] == [crd["spec"] for crd in sources]


def test_the_manual_justifies_exactly_the_operators_permissions(default):
    granted = {
        (resource, verb)
        for role in operator_roles(default)
        for rule in role["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }

    table = MANUAL.read_text().partition("| Resource | Verbs |")[2].partition("\n\n")[0]
    rows = [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:3]] for row in table.splitlines()[2:]]
    assert granted == {(resource, verb) for resources, verbs in rows for resource in resources for verb in verbs}


def test_values_reach_the_operator_as_they_were_written(everything, tmp_path):
    config = operator_config(everything, tmp_path)

    assert config.namespaces == ("team-a", "123")
    assert config.defaults.image == "example.com:5000/mr:20270101"
    assert config.defaults.storage.endpoint == "https://store.example.com", "the demo MinIO displaced a named store"
    assert config.defaults.storage.ca_bundle == config.defaults.template.metadata.annotations["note"] == LITERAL
    assert config.defaults.resources["map"] == Resources({"ephemeral-storage": "1Gi"}, {"cpu": 2})
    assert config.cleanup_seconds == 60
    main, proxy = config.defaults.template.spec.containers
    assert (main.name, main.image_pull_policy, main.env) == ("main", "Always", [{"name": "A", "value": "1"}])
    assert (proxy.name, proxy.image_pull_policy) == ("proxy", None)
    pod = operator_pod(everything)["spec"]
    assert config.defaults.template.spec.image_pull_secrets == pod["imagePullSecrets"] == [{"name": "pull"}]
    assert pod["tolerations"] == EVERYTHING["tolerations"]
    assert pod["volumes"][0]["secret"]["secretName"] == "my-key"


def test_listed_namespaces_leave_only_node_labels_cluster_wide(everything):
    roles = operator_roles(everything)

    assert [role["rules"] for role in of_kind(roles, "ClusterRole")] == [
        [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]
    ]
    assert {role["metadata"]["namespace"] for role in of_kind(roles, "Role")} == {"123", "system", "team-a"}


def test_what_is_turned_off_is_absent(everything):
    assert of_kind(everything, "CustomResourceDefinition") == []
    assert {secret["metadata"]["name"] for secret in of_kind(everything, "Secret")} == {"kubereduce-minio"}
    assert "aggregate-to" not in json.dumps(everything)


def test_each_selector_finds_its_own_pods_and_no_others(everything):
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["metadata"] for each in of_kind(everything, "Deployment")
    }
    services = {each["metadata"]["name"]: each for each in of_kind(everything, "Service")}

    def found(selector, among):
        return [name for name, metadata in among.items() if selects(selector, metadata["labels"])]

    assert found(services["kubereduce-metrics"]["spec"]["selector"], pods) == ["kubereduce"]
    assert found(services["kubereduce-minio"]["spec"]["selector"], pods) == ["kubereduce-minio"]
    [budget], [monitor] = of_kind(everything, "PodDisruptionBudget"), of_kind(everything, "ServiceMonitor")
    assert found(budget["spec"]["selector"]["matchLabels"], pods) == ["kubereduce"]
    service_metadata = {name: service["metadata"] for name, service in services.items()}
    assert found(monitor["spec"]["selector"]["matchLabels"], service_metadata) == ["kubereduce-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "monitoring"


def test_network_policies_open_the_ports_that_job_pods_use(everything):
    policies = {policy["metadata"]["namespace"]: policy["spec"] for policy in of_kind(everything, "NetworkPolicy")}

    assert sorted(policies) == ["123", "system", "team-a"]
    peers = {rule["ports"][0]["port"]: rule["from"][0] for rule in policies["team-a"]["ingress"]}
    assert sorted(peers) == [CONTROL_PORT, TASK_PORT, INVITATION_PORT]
    assert peers[INVITATION_PORT] == {"podSelector": {"matchLabels": {"kubereduce.dev/role": "coordinator"}}}
    assert selects(peers[CONTROL_PORT]["podSelector"]["matchLabels"], operator_pod(everything)["metadata"]["labels"])
    assert "namespaceSelector" not in peers[TASK_PORT]


def test_a_digest_pins_the_image_and_a_long_release_name_still_fits(tmp_path):
    digest = "sha256:" + "0" * 64
    values = EVERYTHING | {"image": {"repository": "mr", "tag": "1", "digest": digest}}

    resources = render(values, release="r" * 53)

    assert operator_config(resources, tmp_path).defaults.image == f"mr@{digest}"
    assert max(len(service["metadata"]["name"]) for service in of_kind(resources, "Service")) <= 63


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "set image.repository"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"namespaces": "team-a"}, "namespaces"),
        ({"storage": {"endpoint": "https://user:password@store"}}, "endpoint"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    refused = template(values | {"crds": {"install": False}}, check=False)

    assert refused.returncode == 1
    assert named in refused.stderr


def test_a_policy_that_is_turned_off_stays_and_matches_nothing():
    off = {"admissionPolicy": {"enabled": False}}

    [policy] = of_kind(render(off), "ValidatingAdmissionPolicy")

    assert "false" in [condition["expression"] for condition in policy["spec"]["matchConditions"]]
    assert of_kind(render(off | {"crds": {"install": False}}), "ValidatingAdmissionPolicy") == []
