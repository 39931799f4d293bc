"""A cluster job's coordinator, with its real journal on MinIO, is replaced while it sleeps amid its work."""

import json
import time
from contextlib import nullcontext, suppress
from functools import partial

import pytest

from kubereduce.base.errors import StorageError, Superseded
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol.messages import Setup
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.settings import Settings
from kubereduce.io.cleanup.garbage import GarbageVerdict, collect_garbage
from kubereduce.io.commit import claim_job_folder, job_folder
from kubereduce.io.storage import Storage, StorageConfig
from kubereduce.launch.local.inline import InlineWorker
from kubereduce.launch.pod.tenure import Tenure
from kubereduce.launch.usercode.program import resolve

UID = "0123abcd-4567-4890-8123-456789abcdef"
KEY = bytes(32)


def coordinator(s3, storage, word, **more):
    """Each writes its own word, as a program that is not deterministic would."""
    program = resolve(lambda job: job.pairs([(word, None)]).write(), ())
    folder = job_folder(s3.url("_kubereduce"), UID)
    settings = Settings(
        output=s3.url("out"), output_format="text", overwrite=True, max_attempts=1, speculation=False, **more
    )
    return Tenure(
        name="job",
        run="0123abcd4567",
        folder=folder,
        key=KEY,
        settings=settings,
        storage=storage,
        transport=InlineWorker(Setup(storage.config, f"{folder}/data", program.bundle, None, None), KEY, GIB),
        watchers=Watchers(),
        clock=time.monotonic,
        claim=partial(claim_job_folder, storage, folder, "team", "job", UID, settings.output),
        program=lambda: nullcontext(program),
    )


MOMENTS = {
    "staging a part": lambda request: "/_staging-" in request.key and not request.key.endswith("owner.json"),
    "publishing a part": lambda request: request.key.startswith("out/part-"),
    "writing _SUCCESS": lambda request: request.key == "out/_SUCCESS",
    "deleting the old output": lambda request: request.query == "delete",
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_it_wakes_after_its_replacement_has_finished(s3, proxy, moment):
    s3.commit("out", b"old\n")
    stale = coordinator(s3, Storage(StorageConfig(proxy.endpoint)), "stale")
    stale.storage.require_conditional_put(stale.folder)
    seen = {}

    def replace(request):
        if request.method in ("PUT", "POST") and MOMENTS[moment](request) and not seen:
            seen["outcome"] = coordinator(s3, s3.storage, "fresh").serve()
            seen["output"] = list(s3.storage.list(s3.url("out")))

    proxy.fault = replace
    with suppress(Superseded):
        assert stale.serve().phase == "Succeeded"
    assert seen["outcome"].phase == "Succeeded"
    expected = [b"fresh\n" if moment == "staging a part" else b"stale\n"]  # Later, the journal holds the first's parts.
    assert s3.read("out") == expected
    list(collect_garbage(s3.storage, [s3.root], lambda job: GarbageVerdict("finished", "")))
    assert list(s3.storage.list(s3.url("out"))) == seen["output"]
    s3.assert_tidy("out", expected)


def test_a_store_that_will_not_delete_the_scratch_does_not_undo_a_success(s3, monkeypatch, capsys):
    delete_tree = Storage.delete_tree

    def refuse(storage, url):
        if url.endswith("/journal"):
            raise StorageError(f"access to {url} is denied")
        delete_tree(storage, url)

    monkeypatch.setattr(Storage, "delete_tree", refuse)
    for word in ("first", "replacement"):
        assert coordinator(s3, s3.storage, word).serve().phase == "Succeeded"
        assert "kubereduce gc" in capsys.readouterr().out
    assert s3.read("out") == [b"first\n"]


FORGERIES = {
    "changed": lambda data: data.replace(b"Succeeded", b"Failed"),
    "stripped of its seal": lambda data: data.partition(b',"seal"')[0] + b"}",
    "added to": lambda data: data[:-1] + b',"result":1}',
    "empty": lambda data: b"",
}


def test_only_the_outcome_that_this_job_sealed_is_believed(s3):
    first, replacement = (coordinator(s3, s3.storage, "word") for _ in range(2))
    assert first.serve() == replacement.serve() and first.final_digest == replacement.final_digest != ""
    url = f"{first.folder}/final.json"
    sealed = s3.storage.read(url)
    assert json.loads(sealed)["phase"] == "Succeeded"
    for key, data in [(b"another job's", sealed), *((KEY, forge(sealed)) for forge in FORGERIES.values())]:
        s3.storage.put(url, data)
        replacement.key = key
        with pytest.raises(StorageError, match=r"final\.json, the record of the job's outcome, failed verification"):
            replacement.serve()
