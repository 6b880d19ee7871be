"""What a condition's trials need in the way of pretrained encoders."""

from dataclasses import dataclass

from orchestration.progress import Watcher
from training.data.dataset import DataKind
from training.data.images import ImageLayout
from training.errors import InputError, listing
from training.pretrained import Backbone
from training.settings import DEFAULT_PRETRAINED, TrainingSettings

FROM_SCRATCH = (
    "To train from scratch, which needs far more time and data, use "
    "`consweep run concurl --set encoder=resnet18` with the same data and one number of clusters."
)


@dataclass(frozen=True)
class WantedEncoders:
    frozen: str | None
    finetuned: tuple[str, ...]
    are_ours_to_pick: bool

    @classmethod
    def of(cls, variants: list[TrainingSettings]) -> "WantedEncoders":
        frozen = {None if settings.finetune else settings.pretrained for settings in variants}
        if len(frozen) > 1:
            raise InputError(
                f"encoder: trials that compete must get the same input, but some would get the "
                f"frozen features of {listing(sorted(filter(None, frozen)))} and some would not. "
                "Compare them under `grid`, and not under `search`."
            )
        finetuned = {s.pretrained for s in variants if s.finetune and s.pretrained}
        are_open = all(
            s.encoder == "auto" and s.augmentation not in ("photo", "affine") for s in variants
        )
        return cls(frozen.pop(), tuple(sorted(finetuned)), are_open)

    @property
    def _names(self) -> list[str]:
        return [self.frozen] if self.frozen else list(self.finetuned)

    def check_take_vectors(self, source: str) -> None:
        if self._names:
            raise InputError(
                f"encoder: '{self._names[0]}' needs images, but {source} holds vectors."
            )

    def load(
        self, layout: ImageLayout, watcher: Watcher, may_pick: bool, needs_one: bool
    ) -> tuple[Backbone | None, list[Backbone]]:
        """Return the frozen encoder, if there is one, and all pretrained ones."""
        is_grey_or_colour = layout.channels in (1, 3)
        if self._names and not is_grey_or_colour:
            raise InputError(
                f"encoder: '{self._names[0]}' takes grey or colour images, not {layout.channels} "
                "channels. Use resnet18 or small_cnn."
            )
        if self._names:
            backbones = [_loaded(name, watcher) for name in self._names]
            return backbones[0] if self.frozen else None, backbones
        suits_one = is_grey_or_colour and DataKind.of(layout.sample_shape) is DataKind.PHOTOS
        if self.are_ours_to_pick and suits_one and may_pick:
            try:
                backbone = _loaded(DEFAULT_PRETRAINED, watcher)
            except InputError as error:
                if needs_one:
                    raise InputError(
                        f"This sweep needs a pretrained encoder for photos. {error}\n{FROM_SCRATCH}"
                    ) from None
                watcher.note(
                    f"Training ResNet-18 from scratch, which needs far more time and data than a "
                    f"pretrained encoder. {error}"
                )
            else:
                return backbone, [backbone]
        return None, []


def _loaded(name: str, watcher: Watcher) -> Backbone:
    watcher.working(f"Loading {name}")
    return Backbone.load(name)
