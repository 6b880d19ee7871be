"""moto's EC2, in which each instance that is launched becomes a host that Ray can set up."""

import itertools
from unittest.mock import patch

from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.instances import InstanceBackend

import pretend_gpu
from hosts import SUBNET


class Ec2:
    def __init__(self, hosts):
        self.hosts = hosts
        self.has_spot_capacity = True
        self.workers_have_a_broken_image = False
        self.launched = []

    @property
    def running(self):
        return [instance for instance in self.launched if instance.state == "running"]

    def __enter__(self):
        launch, terminate = InstanceBackend.run_instances, InstanceBackend.terminate_instances
        numbers = itertools.count(20)

        def run_instances(backend, *args, **options):
            if options.get("instance_market_options") and not self.has_spot_capacity:
                raise EC2ClientError(
                    "InsufficientInstanceCapacity", "There is no Spot capacity available."
                )
            reservation = launch(backend, *args, **options)
            for instance in reservation.instances:
                # In place of those that moto makes up, which are other people's.
                instance.address, interface = f"{SUBNET}.{next(numbers)}", instance.nics[0]
                interface.private_ip_address = interface.public_ip = instance.address
            for instance in reservation.instances:
                self._boot(instance, backend.key_pairs[instance.key_name].public_key)
            return reservation

        def terminate_instances(backend, ids):
            for instance in self.running:
                if instance.id in ids:
                    self.hosts.pull_the_plug(instance.address)
            return terminate(backend, ids)

        replaced = {"run_instances": run_instances, "terminate_instances": terminate_instances}
        self._patch = patch.multiple(InstanceBackend, **replaced)
        self._patch.start()
        return self

    def __exit__(self, *_):
        self._patch.stop()

    def terminate_workers(self, client):
        if workers := [instance.id for instance in self.running if instance.lifecycle == "spot"]:
            client.terminate_instances(InstanceIds=workers)

    def _boot(self, instance, public_key):
        has_gpu = instance.instance_type.startswith("g")
        card = {"PYTHONPATH": pretend_gpu.environment()["PYTHONPATH"]} if has_gpu else {}
        self.hosts.boot(instance.address, public_key, **card)
        if has_gpu and self.workers_have_a_broken_image:
            # Its set-up then has packages to fetch, and reaches no index.
            home = self.hosts.home(instance.address)
            (home / "consweep-env/requirements.txt").unlink(missing_ok=True)
            with (home / ".bashrc").open("a") as variables:
                variables.write("unset UV_CACHE_DIR\n")
        self.launched.append(instance)
