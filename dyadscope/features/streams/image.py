"""An image encoder, and the stream that runs it on the middle frame of each step."""

import inspect
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional as F

from dyadscope.errors import require
from dyadscope.features.hub import load_model
from dyadscope.features.streams.base import SIDE, Batches, Job, Sink, Stream, middle
from dyadscope.hardware import one_at_a_time, speed_up_linear_layers
from dyadscope.io.text import read_json

_BATCH_FRAMES = 128


class ImageEncoder(Stream):
    def load(self) -> None:
        weights, _, preprocessing = self.files[:3]
        model, recipe = load_model(weights.parent), read_json(preprocessing)
        self.model = getattr(model, "vision_model", model).to(self.device)  # of an image-and-text model
        require(
            self.model.main_input_name == "pixel_values" and {"image_mean", "image_std"} <= recipe.keys(),
            f"{self.settings.image_model} is not an image encoder. Choose another image_model.",
        )
        self.mean, self.std = (
            255 * torch.tensor(recipe[key], device=self.device).view(-1, 1, 1)
            for key in ("image_mean", "image_std")
        )
        size = recipe.get("crop_size") or recipe.get("size", SIDE)
        self.side = min(size.values()) if isinstance(size, dict) else size

    def states(self, pictures: list[np.ndarray], side: int | None = None, **options: bool) -> torch.Tensor:
        """The last layer for RGB pictures of one size, resized first if `side` is given."""
        pixels = torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2).float()
        if side:
            pixels = F.interpolate(pixels, side, mode="bicubic", antialias=True)
        with self.autocast():
            return self.model(
                pixel_values=(pixels - self.mean) / self.std, **options
            ).last_hidden_state.float()


class PatchEncoder(ImageEncoder):
    """For small pictures of any size."""

    def load(self) -> None:
        super().load()
        if self.model.config.model_type == "dinov2":  # other models may read their layers' weights
            speed_up_linear_layers(self.model, self.device, self.dtype)

    def encode(self, pictures: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
        """A first token, and a map of (pictures, down, across, channels)."""
        resizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        with one_at_a_time(self.device):
            states = self.states(pictures, **{"interpolate_pos_encoding": True} if resizes else {}).cpu()
        if states.ndim == 4:
            return states.amax((2, 3)), states.permute(0, 2, 3, 1)
        down, across = (pixels // self.model.config.patch_size for pixels in pictures[0].shape[:2])
        return states[:, 0], states[:, -down * across :].unflatten(1, (down, across))

    @cached_property
    def width(self) -> int:
        return self.encode([np.zeros((64, 64, 3), np.uint8)])[0].shape[1]


class Image(ImageEncoder):
    def open(self, job: Job) -> Sink:
        return Batches(job, self.view(job), _BATCH_FRAMES, self._of_steps)

    def _of_steps(self, frames: list[np.ndarray]) -> torch.Tensor:
        """A transformer's first token beside the mean of the others, or the mean of a convolutional map."""
        step, last = self.settings.stored_step, len(frames) - 1
        chosen = [middle(frames[min(first + step // 2, last)]) for first in range(0, len(frames), step)]
        states = self.states(chosen, self.side if self.side != SIDE else None)
        return (
            states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)
        )
