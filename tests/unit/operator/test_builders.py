"""The pods and the Secret that the operator builds."""

import re
from base64 import b64decode

import msgspec
import pytest
from msgspec.structs import replace

from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol import control
from kubereduce.io.commit.workspace import CLUSTER_CA
from kubereduce.spec import MapReduceJob, PodTemplate, StorageSpec
from kubereduce_operator.builders.locality import PREFERRED, REQUIRED, rules_selecting
from kubereduce_operator.builders.pod import NewPod, build_pod
from kubereduce_operator.builders.secret import build_secret, job_key, resolve
from kubereduce_operator.builders.sizing import size_of
from kubereduce_operator.config import Config, JobDefaults
from tests.support.situations import RESOLVED, make_job

MAP_POD = NewPod("map", 1, 1, "10.0.0.1")
ZONE = {"key": "zone", "operator": "In", "values": ["a"]}
CHART_STORE = StorageSpec("http://minio:9000", "chart-keys", "eu", "PEM", "s3://scratch/jobs/")


def build(new=MAP_POD, default=None, **spec):
    return build_pod(make_job(**spec), RESOLVED, new, msgspec.convert(default or {}, PodTemplate))


def template(main=None, **spec):
    return {"spec": spec | ({"containers": [main]} if main else {})}


def variables(pod):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in pod["spec"]["containers"][0]["env"]}


def config_maps(pod):
    return [volume["configMap"]["name"] for volume in pod["spec"]["volumes"] if "configMap" in volume]


def locality(policy):
    return {"policy": policy, "rules": [{"prefix": "s3://data/", "nodeSelector": {"zone": "a"}}]}


def test_later_templates_win_field_by_field():
    def layer(name, **more):
        env = [{"name": "WHO", "value": name}, {"name": name, "value": "1"}]
        return template({"env": env}, tolerations=[{"key": name}], nodeSelector={"who": name, name: "1"}, **more)

    pod = build(default=layer("chart"), template=layer("job", priorityClassName="low"), map={"template": layer("map")})
    assert variables(pod).items() >= {"WHO": "map", "chart": "1", "job": "1", "map": "1"}.items()
    assert pod["spec"]["nodeSelector"] == {"who": "map", "chart": "1", "job": "1", "map": "1"}
    assert [each["key"] for each in pod["spec"]["tolerations"]][:3] == ["chart", "job", "map"]
    assert pod["spec"]["priorityClassName"] == "low"
    assert "map" not in variables(build(NewPod("reduce", 1, 1), map={"template": layer("map")}))


def test_a_variable_or_a_volume_is_replaced_whole():
    from_secret = {"secretKeyRef": {"name": "home", "key": "path"}}
    disk = {"name": "work", "ephemeral": {}}
    pod = build(template=template({"env": [{"name": "HOME", "valueFrom": from_secret}]}, volumes=[disk]))
    assert {"name": "HOME", "valueFrom": from_secret} in pod["spec"]["containers"][0]["env"]
    assert disk in pod["spec"]["volumes"]


def test_a_template_cannot_change_what_the_engine_relies_on():
    ours = [control.ENV_COORDINATOR, control.ENV_MEMORY, control.ENV_RULE, "PYTHONHASHSEED"]
    main = {
        "env": [{"name": name, "value": "theirs"} for name in ours],
        "volumeMounts": [{"name": "work", "mountPath": control.JOB_DIR}],
        "command": ["theirs"],
        "image": "theirs",
    }
    meddling = template(main, volumes=[{"name": "kubereduce-job", "secret": {"secretName": "theirs"}}])
    pod = build(template=meddling | {"metadata": {"labels": {"kubereduce.dev/role": "theirs"}}})
    assert "theirs" not in str(pod)
    assert {"name": "kubereduce-job", "mountPath": control.JOB_DIR, "readOnly": True} in (
        pod["spec"]["containers"][0]["volumeMounts"]
    )


def test_every_container_passes_restricted_and_the_pod_has_no_token():
    other = {"name": "other", "image": "other"}
    spec = build(serviceAccountName="reader", template=template(other, initContainers=[other]))["spec"]
    assert (spec["automountServiceAccountToken"], spec["securityContext"]["runAsNonRoot"]) == (False, True)
    for container in spec["containers"] + spec["initContainers"]:
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}


def test_a_users_own_toleration_of_a_lost_node_stands():
    own = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}
    tolerations = build(template=template(tolerations=[own]))["spec"]["tolerations"]
    assert [each.get("tolerationSeconds") for each in tolerations] == [None, 30]


@pytest.mark.parametrize("name", ["n" * 253, "a" * 26 + "." + "b" * 99, "a" * 53 + "-" * 9 + "b" * 9])
def test_long_names_give_valid_host_names_and_labels(name):
    metadata = build(NewPod("coordinator", 99_999, 99_999), name=name)["metadata"]
    for text in (metadata["name"], metadata["labels"]["kubereduce.dev/job"]):
        assert len(text) <= 63
        assert re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*", text)
    assert (
        metadata["labels"] != build(NewPod("coordinator", 99_999, 99_999), name=name[:-1] + "z")["metadata"]["labels"]
    )


@pytest.mark.parametrize(
    ("given", "processes", "requests", "limits"),
    [
        ({}, 1, {"cpu": "1", "memory": "1024Mi"}, {"memory": "1024Mi"}),
        ({"requests": {"cpu": 4}}, 4, {"cpu": "4", "memory": "4096Mi"}, {"memory": "4096Mi"}),
        (
            {"requests": {"cpu": 0.5, "memory": "1G"}},
            1,
            {"cpu": "0.5", "memory": "1000000000"},
            {"memory": "1000000000"},
        ),
        ({"limits": {"cpu": "2500m", "memory": "1Gi"}}, 2, {"memory": "1024Mi"}, {"cpu": "2500m", "memory": "1024Mi"}),
    ],
)
def test_default_resources(given, processes, requests, limits):
    size = size_of(make_job(map={"resources": given}).spec, "map")
    assert (size.processes, size.resources) == (processes, {"requests": requests, "limits": limits})


@pytest.mark.parametrize(
    ("limits", "processes", "has_gpus"),
    [({"nvidia.com/gpu": 2}, "2", "1"), ({"amd.com/gpu": "1"}, "1", "1"), ({"nvidia.com/gpu": 0}, "8", "")],
)
def test_a_pod_with_gpus_runs_a_process_for_each(limits, processes, has_gpus):
    found = variables(build(map={"resources": {"limits": {"cpu": 8, **limits}}}))
    assert (found[control.ENV_PROCESSES], found[control.ENV_HAS_GPUS]) == (processes, has_gpus)
    assert found[control.ENV_MEMORY] == str(8 * GIB)


def test_more_memory_keeps_the_ratio_of_request_to_limit():
    resources = {"requests": {"memory": "256Mi"}, "limits": {"memory": "1Gi"}}
    pod = build(replace(MAP_POD, memory=2 * GIB), map={"resources": resources})
    assert pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "512Mi"
    assert variables(pod)[control.ENV_MEMORY] == str(2 * GIB)


@pytest.mark.parametrize("role", ["map", "reduce"])
def test_the_coordinator_is_told_the_memory_of_the_smallest_worker_process(role):
    small = {role: {"resources": {"limits": {"cpu": 4, "memory": "2Gi"}}}}
    pod = build(replace(MAP_POD, role="coordinator"), **small)
    assert variables(pod)[control.ENV_WORKER_MEMORY] == str(GIB // 2)


def test_the_coordinator_is_told_the_slots_of_each_role():
    reducers = {"parallelism": 3, "resources": {"limits": {"cpu": 2}}}
    found = variables(build(replace(MAP_POD, role="coordinator"), map={"parallelism": 1}, reduce=reducers))
    assert (found[control.ENV_MAP_SLOTS], found[control.ENV_REDUCE_SLOTS]) == ("1", "6")


def test_a_required_rule_joins_each_of_the_users_alternatives():
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in ("gpu", "ssd")]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}, "podAffinity": {"kept": True}}
    pod = build(replace(MAP_POD, rule=0), locality=locality("Required"), template=template(affinity=affinity))
    built = pod["spec"]["affinity"]
    assert [term["matchExpressions"][1:] for term in built["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]] == [
        [ZONE]
    ] * 2
    assert built["podAffinity"] == {"kept": True}
    assert len(terms[0]["matchExpressions"]) == 1, "the spec itself must not change"


def test_a_suspect_node_outweighs_a_preferred_rule():
    pod = build(replace(MAP_POD, rule=0, avoid=("node2",)), locality=locality("Preferred"))
    near, away = pod["spec"]["affinity"]["nodeAffinity"][PREFERRED]
    assert near["preference"] == {"matchExpressions": [ZONE]}
    assert away["preference"]["matchFields"] == [{"key": "metadata.name", "operator": "NotIn", "values": ["node2"]}]
    assert away["weight"] > near["weight"]


@pytest.mark.parametrize("nodes", ["text", {REQUIRED: {"nodeSelectorTerms": [7]}}, {PREFERRED: 7}])
def test_a_malformed_affinity_is_left_for_the_api_server_to_refuse(nodes):
    affinity = {"nodeAffinity": nodes}
    new = replace(MAP_POD, rule=0, avoid=("node2",))
    pod = build(new, locality=locality("Required"), template=template(affinity=affinity))
    assert pod["spec"]["affinity"] == affinity


def test_a_last_coordinator_needs_none_of_the_users_config_maps():
    spec = {"program": {"configMap": {"name": "code"}}, "files": "helpers"}
    first, last = (
        build(NewPod("coordinator", 1, 1), **spec),
        build(NewPod("coordinator", 2, 2, verdict="A: $$"), **spec),
    )
    assert config_maps(first) == ["kube-root-ca.crt", "code", "helpers"]
    assert config_maps(last) == ["kube-root-ca.crt"]
    assert variables(last)[control.ENV_VERDICT] == "A: $$$$"


def test_a_coordinator_gets_the_certificate_where_it_looks_for_it():
    mounts = build(NewPod("coordinator", 1, 1))["spec"]["containers"][0]["volumeMounts"]
    assert CLUSTER_CA in [f"{mount['mountPath']}/ca.crt" for mount in mounts]


def test_a_node_is_local_by_its_labels():
    rules = make_job(locality=locality("Preferred")).spec.locality
    assert [rules_selecting(rules, labels) for labels in ({"zone": "a", "os": "linux"}, {"zone": "b"})] == [[0], []]


def test_users_text_travels_in_the_secret_and_not_in_the_pod():
    job = make_job(program={"inline": "print('$$ $(HOME)')"}, params={"price": "$$5"})
    config = Config(JobDefaults("image", CHART_STORE), b"k" * 32)
    resolved = resolve(job.spec, config.defaults)
    data = build_secret(job, resolved, config)["data"]
    spec = msgspec.json.decode(b64decode(data[control.JOB_FILE]), type=MapReduceJob).spec
    assert (spec.program, spec.params) == (job.spec.program, job.spec.params)
    assert spec.storage == replace(CHART_STORE, scratch_path="s3://scratch/jobs")
    assert "$" not in str(build_pod(job, resolved, NewPod("coordinator", 1, 1), PodTemplate()))


def test_each_job_and_each_installation_has_its_own_key():
    job = make_job()
    namesake = replace(job, metadata=replace(job.metadata, uid="other"))
    assert len({job_key(b"a", job), job_key(b"b", job), job_key(b"a", namesake)}) == 3


def test_the_charts_credentials_are_not_sent_to_another_store():
    spec = make_job(storage={"endpoint": "https://elsewhere"}).spec
    storage = resolve(spec, JobDefaults("image", CHART_STORE)).storage
    assert storage == StorageSpec("https://elsewhere", scratch_path="s3://data/_kubereduce")


def test_a_jobs_ports_go_round_a_mesh_and_only_its_coordinator_keeps_its_node():
    coordinator, worker = (build(new)["metadata"]["annotations"] for new in (NewPod("coordinator", 1, 1), MAP_POD))
    for mesh in ("traffic.sidecar.istio.io/exclude{}boundPorts", "config.linkerd.io/skip-{}bound-ports"):
        inward, outward = (mesh.format(way.title() if "istio" in mesh else way) for way in ("in", "out"))
        assert (coordinator[inward], worker[outward]) == ("8470,8471", "8471")
        assert coordinator[outward] == worker[inward] == "8472"
    assert [each.get("karpenter.sh/do-not-disrupt") for each in (coordinator, worker)] == ["true", None]


def test_a_buckets_secret_is_mounted_once_and_stays_out_of_the_variables():
    buckets = [{"name": name, "secretName": "r2"} for name in "ab"] + [{"name": "c", "anonymous": True}]
    spec = build(buckets=buckets)["spec"]
    (main,), (volume,) = spec["containers"], [each for each in spec["volumes"] if "bucket" in each["name"]]
    assert volume["secret"] == {"secretName": "r2", "optional": False}
    assert {"name": volume["name"], "mountPath": f"{control.BUCKETS_DIR}/r2", "readOnly": True} in main["volumeMounts"]
    assert "r2" not in str([main["env"], main.get("envFrom")])


@pytest.mark.parametrize(
    ("reducers", "helpers"),
    [
        ({"parallelism": 9}, "map reduce"),
        ({"resources": {"requests": {"cpu": 4}}}, "map reduce"),
        ({"resources": {"limits": {"memory": "2Gi"}}}, "reduce"),
        ({"resources": {"requests": {"cpu": "500m"}}}, "map"),
        ({"resources": {"requests": {"cpu": "500m", "memory": "2Gi"}}}, ""),
        ({"resources": {"limits": {"nvidia.com/gpu": 1}}}, ""),
        ({"template": {"spec": {"nodeSelector": {"disk": "fast"}}}}, ""),
    ],
)
def test_a_role_helps_the_other_only_if_its_pods_offer_as_much(reducers, helpers):
    assert variables(build(NewPod("coordinator", 1, 1), reduce=reducers))["KUBEREDUCE_HELPERS"] == helpers
