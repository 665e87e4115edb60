"""The two I3D streams: 1024 channels each, from snippets of 64 frames that do not overlap."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Lock, local
from typing import Any

import numpy as np
import torch

from dyadscope.errors import require
from dyadscope.features.i3d import GREY, I3D
from dyadscope.features.streams.base import SHORT_SIDE, SIDE, Batches, Job, Sink, Stream, middle
from dyadscope.media.extras import optional

SNIPPET = 64
MAX_FLOW = 20  # pixels a frame; the network was trained on flow clipped to this

Network = Callable[[torch.Tensor], torch.Tensor]


class _I3DStream(Stream):
    channels: int
    levels: torch.dtype

    def load(self) -> None:
        network = I3D.load(self.files[0], self.channels, self.dtype).to(self.device)
        self.network: Network = partial(network, step=self.settings.stored_step)
        if self.device.type == "cuda":
            self.network = _as_cuda_graph(self.network, self.new_clip().to(self.device))

    def new_clip(self) -> torch.Tensor:
        """Room for one snippet, which a video fills again and again."""
        shape = 1, SNIPPET, SIDE, SIDE, self.channels
        return torch.empty(shape, dtype=self.levels, pin_memory=self.device.type == "cuda")


class Rgb(_I3DStream):
    channels, levels = 3, torch.uint8

    def open(self, job: Job) -> Sink:
        clip = self.new_clip()

        def encode(frames: list[np.ndarray]) -> torch.Tensor:
            held = frames[-1:] * (SNIPPET - len(frames))  # the video's last frame fills its last snippet
            np.stack([middle(frame) for frame in frames + held], out=clip[0].numpy())
            return self.network(clip)[0]

        return Batches(job, self.view(job), SNIPPET, encode)


class Flow(_I3DStream):
    channels, levels = 2, torch.float32

    def load(self) -> None:
        self.cv2, self._own = optional("cv2"), local()
        self.cv2.setNumThreads(1)  # frames are too small to share out; whole frames go side by side instead
        require(
            self.settings.flow == "dis" or hasattr(self.cv2, "optflow"),
            "TV-L1 needs opencv-contrib-python-headless. Uninstall every OpenCV, then install that one.",
        )
        super().load()

    def open(self, job: Job) -> Sink:
        return _FlowSink(self, job)

    def between(self, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
        """Write (224, 224, 2) motion rightwards and downwards, as levels from 0 to 255."""
        cv2 = self.cv2
        if first is second:
            out.fill(GREY)
            return
        if not hasattr(self._own, "method"):  # one for each thread, since it keeps working memory
            if self.settings.flow == "dis":
                self._own.method = cv2.DISOpticalFlow_create(cv2.DISOpticalFlow_PRESET_FAST)
            else:
                self._own.method = cv2.optflow.DualTVL1OpticalFlow_create()
        greys = (cv2.cvtColor(middle(frame, SHORT_SIDE), cv2.COLOR_RGB2GRAY) for frame in (first, second))
        middle(self._own.method.calc(*greys, None)).clip(-MAX_FLOW, MAX_FLOW, out=out)
        out *= GREY / MAX_FLOW
        out += GREY


class _FlowSink(Batches):
    """Starts on the flow from each frame to the next as soon as the next arrives."""

    def __init__(self, stream: Flow, job: Job) -> None:
        clip = stream.new_clip()
        flows = clip[0].numpy()

        def encode(started: list[Future[None]]) -> torch.Tensor:
            for flow in started:
                flow.result()
            flows[len(started) :] = GREY  # nothing moves after the video's end
            return stream.network(clip)[0]

        super().__init__(job, stream.view(job), SNIPPET, encode)
        self._pool, self._between, self._flows = job.pool, stream.between, flows
        self._previous: Any = None

    def add(self, frame: Any) -> None:
        if self._previous is not None:
            super().add(
                self._pool.submit(self._between, self._previous, frame, self._flows[len(self._waiting)])
            )
        self._previous = frame

    def finish(self) -> np.ndarray:
        self.add(self._previous)
        return super().finish()


def _as_cuda_graph(network: Network, clip: torch.Tensor) -> Network:
    """The network as one CUDA graph. Launched one by one, its kernels queue with decoders for the GIL."""
    graph, turn = torch.cuda.CUDAGraph(), Lock()
    with torch.cuda.device(clip.device):
        network(clip)  # cuDNN makes its plans
        with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
            features = network(clip)

    def replay(source: torch.Tensor, network: Network = network) -> torch.Tensor:  # keeps the weights alive
        with turn, torch.cuda.device(clip.device):
            clip.copy_(source, non_blocking=True)
            graph.replay()
            return features.cpu()

    return replay
