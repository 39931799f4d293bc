import threading

import pytest

from kubereduce.errors import StorageError
from kubereduce.pod.rendezvous import await_address, publish_address
from kubereduce.scratch import Scratch
from kubereduce.storage import Storage


def test_a_worker_waits_until_the_address_is_published(tmp_path):
    scratch = Scratch(Storage(), str(tmp_path), b"key")
    threading.Timer(0.05, publish_address, [scratch, "fd00::7"]).start()
    assert await_address(scratch) == "fd00::7"


def test_an_address_from_someone_without_the_key_is_refused(tmp_path):
    publish_address(Scratch(Storage(), str(tmp_path), b"other"), "10.0.0.1")
    with pytest.raises(StorageError, match="failed verification"):
        await_address(Scratch(Storage(), str(tmp_path), b"key"))
