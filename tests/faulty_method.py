"""A plug-in that misbehaves as it is told to. Tests copy it into their working folder."""

import os
import time

import torch

from consweep.plugin import Method, TrainingSettings, build_encoder


class FaultySettings(TrainingSettings):
    fault: str = "none"


class Faulty(Method):
    Settings = FaultySettings

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)

    def forward(self, batch, moment):
        fault, samples = self.settings.fault, batch.views[0]
        if fault == "hang" and moment.progress > 0.4:
            time.sleep(10_000)
        if fault == "raise":
            raise ValueError("as it was told to")
        if fault == "print_process":
            print("process", os.getpid())
        if fault == "read_the_loss":
            assert samples.square().mean().item() >= 0
        if fault == "fill_the_card":
            self.hoard = [self]  # In a cycle, as torch's own objects often are.
            while True:
                self.hoard.append(torch.empty(2**20, device=samples.device))
        return {"loss": 1e-6 * self.encoder(samples).square().mean()}
