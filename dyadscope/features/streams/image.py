"""An image encoder on the middle frame of each step."""

import numpy as np
import torch
from torch.nn import functional as F

from dyadscope.errors import require
from dyadscope.features.hub import load_model
from dyadscope.features.streams.base import SIDE, Batches, Job, Sink, Stream, middle
from dyadscope.io.text import read_json

_BATCH_FRAMES = 128


class Image(Stream):
    def load(self) -> None:
        weights, _, preprocessing = self.files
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

    def open(self, job: Job) -> Sink:
        return Batches(job, self.view(job), _BATCH_FRAMES, self.encode)

    def encode(self, frames: list[np.ndarray]) -> torch.Tensor:
        """A transformer's first token beside the mean of the others, or the mean of a convolutional map."""
        step, last = self.settings.step, len(frames) - 1
        chosen = [middle(frames[min(first + step // 2, last)]) for first in range(0, len(frames), step)]
        pixels = torch.from_numpy(np.stack(chosen)).to(self.device).permute(0, 3, 1, 2).float()
        if self.side != SIDE:
            pixels = F.interpolate(pixels, self.side, mode="bicubic", antialias=True)
        with self.autocast():
            states = self.model(pixel_values=(pixels - self.mean) / self.std).last_hidden_state.float()
        return (
            states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)
        )
