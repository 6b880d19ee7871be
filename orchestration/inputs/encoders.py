"""What a condition's trials need in the way of pretrained encoders."""

from dataclasses import dataclass

from orchestration.progress import ProgressCallback
from training.core.errors import InputError, listing
from training.core.settings import DEFAULT_PRETRAINED, MethodSettings
from training.data.embedding.language import can_read
from training.data.embedding.views import has_text, texts_in
from training.data.images.layout import ImageLayout
from training.data.source import Source
from training.networks.pretrained import Backbone
from training.networks.sentence_encoder import (
    DEFAULT_SENTENCE_ENCODER,
    MULTILINGUAL_ENCODER,
    SentenceEncoder,
)

FROM_SCRATCH = (
    "To train from scratch, which needs far more time and data, use "
    "`consweep run concurl --set encoder=resnet18` with the same data and one number of clusters."
)


@dataclass(frozen=True)
class WantedEncoders:
    """The frozen encoder that all trials share, or the ones that they fine-tune."""

    frozen: str | None
    finetuned: tuple[str, ...]
    may_be_chosen: bool

    @classmethod
    def of(cls, variants: list[MethodSettings]) -> "WantedEncoders":
        frozen = {None if settings.finetune else settings.pretrained for settings in variants}
        if len(frozen) > 1:
            raise InputError(
                f"encoder: trials that compete must get the same input, but some would get the "
                f"frozen features of {listing(sorted(filter(None, frozen)))} and some would not. "
                "Compare them under `grid`, and not under `search`."
            )
        finetuned = {s.pretrained for s in variants if s.finetune and s.pretrained}
        are_open = not any(settings.needs_raw_images for settings in variants)
        return cls(frozen.pop(), tuple(sorted(finetuned)), are_open)

    @property
    def _names(self) -> list[str]:
        return [self.frozen] if self.frozen else list(self.finetuned)

    def for_table(
        self, source: Source, callback: ProgressCallback, stored: list[str] | None
    ) -> SentenceEncoder | None:
        """The encoder of its text. With None, any text gets TF-IDF.

        `stored` has the fingerprints of a resumed sweep's encoders.
        """
        if not has_text(source):
            if self._names:
                raise InputError(
                    f"encoder: '{self._names[0]}' needs images or text, but {source.name} holds "
                    "vectors. If a column is text, name it under data.text."
                )
            return None
        if self.finetuned:
            raise InputError("finetune: a text encoder stays frozen. Leave `finetune` out.")
        if not self.frozen and stored == []:
            return None
        try:
            if self.frozen and self.frozen != DEFAULT_PRETRAINED:
                return _load_for_text(self.frozen, callback)
            english = _load_for_text(DEFAULT_SENTENCE_ENCODER, callback)
            if stored is None:
                suits = all(can_read(english, texts) for texts in texts_in(source))
            else:
                suits = english.fingerprint in stored
            return english if suits else _load_for_text(MULTILINGUAL_ENCODER, callback)
        except InputError as error:
            if self.frozen:
                raise
            callback.note(
                "Warning: the text gets TF-IDF, which knows words but not their meaning, and so "
                f"finds worse clusters than a sentence encoder. {error}"
            )
            return None

    def load(
        self,
        layout: ImageLayout,
        callback: ProgressCallback,
        *,
        may_pick: bool,
        needs_one: bool,
        is_framed: bool,
    ) -> tuple[Backbone | None, list[Backbone]]:
        """Return the frozen encoder, if there is one, and all pretrained ones."""
        is_grey_or_colour = layout.channels in (1, 3)
        if self._names and not is_grey_or_colour:
            raise InputError(
                f"encoder: '{self._names[0]}' takes grey or colour images, not {layout.channels} "
                "channels. Use resnet18 or small_cnn."
            )
        if self._names:
            backbones = [load_backbone(name, callback, is_framed) for name in self._names]
            return backbones[0] if self.frozen else None, backbones
        suits_one = is_grey_or_colour and layout.data_kind.traits.needs_learned_features
        if self.may_be_chosen and suits_one and may_pick:
            try:
                backbone = load_backbone(DEFAULT_PRETRAINED, callback, is_framed)
            except InputError as error:
                if needs_one:
                    raise InputError(
                        f"This sweep needs a pretrained encoder for photos. {error}\n{FROM_SCRATCH}"
                    ) from None
                callback.note(
                    f"Training ResNet-18 from scratch, which needs far more time and data than a "
                    f"pretrained encoder. {error}"
                )
            else:
                return backbone, [backbone]
        return None, []


def _load_for_text(name: str, callback: ProgressCallback) -> SentenceEncoder:
    callback.working(f"Loading {name}")
    return SentenceEncoder.load(name)


def load_backbone(name: str, callback: ProgressCallback, is_framed: bool) -> Backbone:
    callback.working(f"Loading {name}")
    return Backbone.load(name, is_framed=is_framed)
