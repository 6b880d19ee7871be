"""A method that costs next to nothing, so that all its time is the sweep's overhead."""

from torch import Tensor

from consweep.plugin import Batch, Method, Moment, Problem, TrainingSettings, build_encoder


class Trivial(Method):
    all_readouts = ("largest",)

    def __init__(self, settings: TrainingSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        first, second = map(self.encoder, batch.views)
        return {"loss": (first - second).square().mean()}

    def reader(self, name: str, training: dict[str, Tensor], seed: int):
        return lambda outputs: outputs["embedding"].argmax(dim=1).numpy()
