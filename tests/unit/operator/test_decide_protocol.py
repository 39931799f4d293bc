"""Which jobs must speak TLS, and what becomes of an image that cannot."""

from msgspec.structs import replace

from kubereduce.engine.protocol.control import PROTOCOL
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Memory
from tests.support.situations import RESOLVED, check, new, running, situation, table

PLAIN = {"failure": "wrong version number", "lacks_tls": True}
OLDER = {"resolved": replace(RESOLVED, protocol=1)}


def test_a_new_job_must_speak_tls_and_an_older_one_keeps_its_protocol():
    assert decide(new(), Memory()).status.resolved.protocol == PROTOCOL
    assert decide(running(coordinator=False, status=OLDER), Memory()).status.resolved.protocol == 1


@table(
    situation("a new job with an older image fails at once", running(contact=PLAIN), error="ImageTooOld"),
    situation("a job that began before the upgrade goes on", running(contact=PLAIN, status=OLDER), phase="Mapping"),
)
def test_an_image_without_tls(seen, memory, expected):
    check(seen, memory, expected)
