"""Locality rules on two real nodes. Each task notes the node that it ran on."""

from tests.e2e.harness.nodes import Nodes
from tests.support.stepped_job import FILE_BYTES, SteppedJob


def locality(sandbox, nodes, policy, folders):
    rules = [
        {"prefix": sandbox.bucket.url(f"in/{folder}"), "nodeSelector": nodes.selector(node)}
        for folder, node in folders.items()
    ]
    return {"policy": policy, "rules": rules}


def read_on(steps, files):
    return {file: [arrival.node for arrival in steps.gates[file].arrivals()] for file in files}


def test_required_reads_every_split_on_its_node_with_more_rules_than_pods(cluster, sandbox):
    nodes = Nodes(cluster)  # Not the fixture, since none is changed.
    homes = {"east/1": nodes.first, "east/2": nodes.first, "east/far/1": nodes.second, "west/1": nodes.second}
    steps = SteppedJob(sandbox, [*homes, "anywhere"]).open()
    folders = {"east/": nodes.first, "east/far/": nodes.second, "west/": nodes.second}
    job = steps.submit(locality=locality(sandbox, nodes, "Required", folders), map={"parallelism": 2})

    status = steps.assert_right(job)
    assert read_on(steps, homes) == {file: [node] for file, node in homes.items()}
    assert status["locality"] == {"ruledBytes": 4 * FILE_BYTES, "localBytes": 4 * FILE_BYTES, "percent": 100}


def test_preferred_reads_locally_when_there_is_room_and_finishes_when_there_is_none(sandbox, nodes):
    folders = {"east/": nodes.first, "west/": nodes.second}
    homes = {f"{folder}{number}": node for folder, node in folders.items() for number in range(5)}
    steps = SteppedJob(sandbox, homes)
    spec = {"locality": locality(sandbox, nodes, "Preferred", folders), "map": {"parallelism": 2}, "speculation": False}

    roomy = steps.submit("roomy", **spec)
    for folder in folders:  # Both pods are up before either can run out of work, however busy this machine is.
        steps.gates[f"{folder}0"].wait()
    steps.open()
    assert steps.assert_right(roomy)["locality"]["percent"] >= 90
    assert sum(ran_on == [homes[file]] for file, ran_on in read_on(steps, homes).items()) >= 9

    nodes.cordon(nodes.second)
    assert steps.assert_right(steps.submit("cordoned", **spec))["locality"]["percent"] == 50
