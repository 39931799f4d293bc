"""One schedule: a job, a cluster and a store, all drawn from a seed, and run until nothing is left to happen."""

import asyncio
import gc
import io
import logging
import pickle
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from math import inf
from random import Random
from unittest.mock import patch

from msgspec.structs import replace

from kubereduce.engine.settings import Settings, Tuning
from kubereduce.io.commit import job_folder
from kubereduce.io.commit.manifest import ListedPart, Manifest
from kubereduce.io.storage import Storage
from kubereduce.kube import POD
from tests.simulation import faults, programs
from tests.simulation.clock import Clock
from tests.simulation.cluster import Cluster
from tests.simulation.rival import Rival
from tests.simulation.store import Store
from tests.support.cuts import forced_cuts
from tests.support.jobs import NEEDED_MERGES, PAYING_MERGES
from tests.support.reusing import RECOMBINING
from tests.support.situations import NOW

OUTPUT = "s3://data/out"
REUSE = "s3://data/kept"
PARTITIONS = 2
TASK_TIMEOUT = 40
HORIZON = 1500  # Seconds. A job that has not ended by then never will.
RULES = ["s3://data/in/east/", "s3://data/in/west/"]
MERGES = [{}, {}, PAYING_MERGES, NEEDED_MERGES]
CUTS = [0, 0, 0, 0.5]  # The chance that a task ends early, at each record where it could.
APART = {"template": {"spec": {"nodeSelector": {"pool": "reducers"}}}}  # So that neither role helps the other.
EARLIER_PART = "part-00000-earlier000000.jsonl"


class World:
    uid = "0123abcd-4567-4890-8123-456789abcdef"
    run = "0123abcd4567"
    key = bytes(32)
    folder = job_folder("s3://data/_kubereduce", uid)

    def __init__(self, seed, program=None, planned=None, kept=None):
        """The seed chooses the program and the faults too, unless they are given. `kept` fills a reuse folder."""
        random = self.random = Random(seed)
        self.seed = seed
        self.program = program or random.choice(programs.ALL)
        self.planned = faults.draw(random) if planned is None else planned
        self.pace = random.choice([0.2, 0.2, 1, 4])  # The longest that a task usually takes.
        # Now and then the operator gives a job up, for its deadline or for want of attempts, perhaps as it commits.
        self.limit = random.choice([*[None] * 8, "deadline", "attempts"]) if planned is None else None
        self.log = []
        self.clock = Clock(NOW)
        self.faults = faults.Faults(self.planned, self.note)
        self.store = Store(self._request)
        self.store.objects |= {url: text.encode() for url, text in programs.INPUT.items()}
        self._late_requests = 0

        policy = random.choice([None, None, None, None, "Preferred", "Required"])
        self.settings = self._settings(policy)
        if self.settings.overwrite:
            earlier = Manifest(run="earlier", parts=[ListedPart(EARLIER_PART, 3)])
            self.store.objects |= {f"{OUTPUT}/_SUCCESS": earlier.encode(), f"{OUTPUT}/{EARLIER_PART}": b"{}\n"}
        self.may_lose_results = bool(kept)  # One that proves damaged makes `main` start over.
        if kept is not None:
            self.store.objects |= kept
            tuning = replace(self.settings.tuning, **RECOMBINING)
            self.settings = replace(self.settings, reuse=REUSE, reuse_key=b"shared", tuning=tuning)
        self.rival = None
        if not self.settings.overwrite and (chance := Random(f"append {seed}")).random() < 0.35:
            self.settings = replace(self.settings, append=True)
            self.rival = Rival(self.store.objects, OUTPUT, chance, self.note)
        self.before = {url: data for url, data in self.store.objects.items() if url not in self.kept}
        self.cluster = Cluster(self, self._spec(policy), pod_quota=random.choice([inf, inf, inf, 2, 3]))

    @property
    def kept(self):
        return {url: data for url, data in self.store.objects.items() if url.startswith(REUSE)}

    def note(self, text):
        self.log.append((self.clock.now - NOW, text))

    def story(self):
        return "\n".join(f"{seconds:8.3f} {text}" for seconds, text in self.log)

    def land_late(self, where, effect):
        def land():
            self.note(f"the request from {where} lands")
            self._late_requests -= 1
            effect()

        self._late_requests += 1
        self.clock.after(self.random.choice([0.5, 2, 4, 30]) * self.random.random(), land)

    @contextmanager
    def installed(self):
        """Within this, `s3://` is the simulated store, and nothing depends on real threads or real chance."""
        programs.chance.seed(self.seed)
        with ExitStack() as stack:
            self.event_loop = stack.enter_context(closing(asyncio.new_event_loop()))
            stack.enter_context(patch.object(Storage, "_s3_store", lambda _: self.store))
            stack.enter_context(patch("kubereduce.io.storage.threads.ThreadPoolExecutor", _InlineExecutor))
            stack.enter_context(patch("os.urandom", Random(self.seed).randbytes))
            stack.enter_context(patch("tests.support.simulated_cluster.deepcopy", _quick_copy))
            stack.enter_context(forced_cuts(self.seed, Random(f"eager {self.seed}").choice(CUTS)))
            stack.enter_context(redirect_stdout(io.StringIO()))
            stack.enter_context(redirect_stderr(io.StringIO()))
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
            gc.disable()  # It would free datasets at moments that no seed decides.
            stack.callback(gc.enable)
            yield

    def play(self):
        self.clock.after(1, self._stop_when_settled)
        self.clock.run()

    def _stop_when_settled(self):
        cluster = self.cluster
        kept_for_its_log = cluster.status.get("error", {}).get("worker")
        pods = [raw for raw in cluster.api.all(POD) if raw["metadata"]["name"] != kept_for_its_log]
        busy = self._late_requests or pods or any(pod.alive for pod in cluster.pods.values())
        if cluster.status.get("phase") in ("Succeeded", "Failed") and not busy:
            self.clock.stop()
        assert self.clock.now < NOW + HORIZON, f"the job has not ended, or has left pods: {cluster.status}"
        self.clock.after(1, self._stop_when_settled)

    def _request(self, what, effect):
        if self.rival and self.clock.running and what.endswith(f"{OUTPUT}/_SUCCESS"):
            effect = self.rival.around(effect)
        return self.clock.running.pod.request(what, effect) if self.clock.running else effect()

    def _settings(self, policy):
        random = self.random
        losses = sum(fault.kind in faults.COSTLY for fault in self.planned)
        losses += self.program is programs.pod_killer  # The first time, it takes its neighbours with it.
        return Settings(
            input=["s3://data/in"],
            output=OUTPUT,
            params={},
            format=None,
            options={},
            output_format=None,
            overwrite=random.random() < 0.25,
            partitions=PARTITIONS,
            split_size=programs.SPLIT_BYTES,
            max_attempts=1 if self.limit == "attempts" else 1 + losses,
            speculation=random.random() < 0.8,
            task_timeout=TASK_TIMEOUT,
            slots=2,
            rule_of=lambda url: [url.startswith(prefix) for prefix in RULES].index(True) if policy else None,
            locality_required=policy == "Required",
            laws="off",
            tuning=replace(
                random.choice([Tuning(), Tuning(inline_bytes=0), Tuning(inline_bytes=0, relay_bytes=0)]),
                **Random(f"merge {self.seed}").choice(MERGES),
            ),
        )

    def _spec(self, policy):
        def workers():
            cpus = self.random.choice([1, 2])
            return {"parallelism": self.random.choice([1, 2]), "resources": {"requests": {"cpu": cpus}}}

        rules = [{"prefix": prefix, "nodeSelector": {"zone": str(zone)}} for zone, prefix in enumerate(RULES)]
        return {
            "program": {"module": programs.__name__},
            "input": {"paths": self.settings.input},
            "output": {"path": OUTPUT},
            "map": workers(),
            "reduce": workers() | (APART if Random(f"apart {self.seed}").random() < 0.3 else {}),
            "maxAttempts": self.settings.max_attempts,
            "taskTimeoutSeconds": TASK_TIMEOUT,
            **({"activeDeadlineSeconds": self.random.randint(3, 20)} if self.limit == "deadline" else {}),
            **({"locality": {"policy": policy, "rules": rules}} if policy else {}),
        }


class _InlineExecutor(Executor):
    def __init__(self, *_, **__):
        pass

    def submit(self, function, /, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


def _quick_copy(value):
    return pickle.loads(pickle.dumps(value))
