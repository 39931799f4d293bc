"""What simulated pods have in common, and the connections between them."""

import msgspec

from kubereduce.engine.protocol import messages

_DECODERS = {True: msgspec.msgpack.Decoder(messages.ToCoordinator), False: msgspec.msgpack.Decoder(messages.ToWorker)}


class Pod:
    """Each has a node to itself. It outlives its object in the API for as long as that node is out of reach."""

    def __init__(self, world, name, environment):
        self.world, self.name, self.environment = world, name, environment
        self.alive = True
        self.reachable = True  # For the operator and the API server.
        self.wires = []
        self._held = None  # While it is frozen: what it will do on waking.

    def later(self, delay, action, *arguments):
        self.world.clock.after(delay, self.do, action, *arguments)

    def do(self, action, *arguments):
        if self._held is not None:
            self._held.append((action, arguments))
        elif self.alive:
            action(*arguments)

    def lose_node(self, freeze):
        self.reachable = False
        if freeze and self._held is None:
            self._held = []

    def regain_node(self):
        if not self.reachable:
            self.world.note(f"the node of {self.name} is back")
            held, self._held, self.reachable = self._held or [], None, True
            for action, arguments in held:
                self.later(0, action, *arguments)
            # A kubelet takes a while to learn what happened to its pods.
            self.world.clock.after(self.world.random.choice([0.1, 3, 20]), self.world.cluster.sync, self.name)

    def exit(self, code):
        if self.alive:
            self.world.note(f"{self.name} exits with {code}")
            self.alive, self.exit_code = False, code
            for wire in self.wires:
                wire.close(self)
            self.world.clock.after(self.world.random.uniform(0.1, 2), self.world.cluster.sync, self.name)


class Wire:
    """A TCP connection: each direction keeps its order. Between connections there is none."""

    def __init__(self, pod, coordinator, on_message):
        """Both ends get None when the other has closed it."""
        self._world, self._pod, self._coordinator, self._on_message = pod.world, pod, coordinator, on_message
        self._due = {pod: 0, coordinator: 0}  # When each end's last message arrives.
        self._closed = set()
        pod.wires.append(self)
        coordinator.wires.append(self)
        if not coordinator.alive:
            self.close(coordinator)

    def send(self, sender, message):
        world = self._world
        if sender in self._closed:
            return
        fault = None
        if not isinstance(message, messages.Heartbeat | messages.Advanced):
            moment = "report" if isinstance(message, messages.Finished) else "message"
            what = f"{sender.name}: {type(message).__name__} {getattr(message, 'attempt', '')}"
            world.note(what)
            fault = world.faults.at(moment, what)
        message = _DECODERS[sender is self._pod].decode(msgspec.msgpack.encode(message))
        if fault == "connection is reset":
            self.close(self._pod)
            self.close(self._coordinator)
            world.clock.after(0.01, self._coordinator.receive, self, None)
            self._pod.later(world.random.choice([0.01, 20]), self._on_message, None)
        elif fault != "report is lost":
            self._post(sender, message, world.random.uniform(1, 14) if fault == "message is late" else 0)
        if fault == "message is repeated":  # Out of turn, so that it meets whatever has happened since.
            world.clock.after(world.random.uniform(0, world.pace / 2), self._arrive, sender, message)
        elif fault:
            self._pod.later(0, self._pod.suffer, fault, self)

    def close(self, end):
        if end not in self._closed:
            self._closed.add(end)
            self._post(end, None, 0)

    def _post(self, sender, message, delay):
        clock = self._world.clock
        self._due[sender] = max(self._due[sender], clock.now + delay + self._world.random.uniform(0.001, 0.02))
        clock.at(self._due[sender], self._arrive, sender, message)

    def _arrive(self, sender, message):
        if sender is self._pod:
            if self._coordinator not in self._closed:
                if message is None:
                    self._closed.add(self._coordinator)
                self._coordinator.receive(self, message)
        elif self._pod not in self._closed:
            self._pod.do(self._on_message, message)
