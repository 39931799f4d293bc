"""Other jobs that commit to the table which the simulated job adds to. No fault strikes them."""

from kubereduce.io.commit import Part, new_run, open_output
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import Storage, join
from tests.simulation.store import Store

FOLDER = "nights"
_TABLES = {FOLDER: Table("jsonl", partition_by={"day": "int64"})}


class Rival:
    def __init__(self, objects, output, random, note):
        self.days = {}  # What each partition must hold.
        self._output, self._random, self._note = output, random, note
        self._storage, store = Storage(), Store()
        store.objects, self._storage._s3_store = objects, lambda: store

    def commit(self):
        mode, day = self._random.choice(["append", "replace_partitions"]), self._random.randrange(2)
        self._note(f"another job commits day {day} by {mode}")
        output = open_output(self._storage, self._output, new_run(), mode)
        self._storage.put(staged := join(output.staging, "0"), data := output.run.encode())
        output.commit([Part(staged, f"{FOLDER}/day={day}", 0, "jsonl", len(data))], lambda: None, _TABLES)
        self.days[day] = [*self.days.get(day, []), data] if mode == "append" else [data]

    def around(self, effect):
        """A request of the job's, with perhaps a commit just before or just after it."""

        def raced():
            moment = self._random.choice(["before", "after", None, None])
            if moment == "before":
                self.commit()
            answer = effect()
            if moment == "after":
                self.commit()
            return answer

        return raced
