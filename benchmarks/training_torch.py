"""The five contour networks in PyTorch, as the baseline of `benchmarks/training.py`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Autoencoder(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        sizes = pairwise([*widths, *widths[-2::-1]])
        layers = [layer for size in sizes for layer in (nn.Linear(*size), nn.ReLU())]
        self.layers = nn.Sequential(*layers[:-1], nn.Sigmoid())

    def forward(self, inputs: Tensor) -> Tensor:
        flat = inputs.flatten(1)
        scaled = flat if flat.shape[1] == 256 else (flat - 0.5) * (256 / flat.shape[1])
        return functional.mse_loss(self.layers(scaled), flat)


class Variational(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        channels = (1, 16, 32, 64, 128)
        self.down = nn.ModuleList(nn.Conv2d(*io, 3, 2, 1) for io in pairwise(channels))
        self.mean, self.log_variance = nn.Linear(32768, 64), nn.Linear(32768, 64)
        self.expand = nn.Linear(64, 32768)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(*io, 3, 2, 1, output_padding=1) for io in pairwise(channels[::-1])
        )
        self.to(memory_format=torch.channels_last)  # The faster layout on a CPU.

    def forward(self, images: Tensor) -> Tensor:
        x = images[..., None].permute(0, 3, 1, 2)
        for layer in self.down:
            x = layer(x).relu()
        x = x.permute(0, 2, 3, 1).flatten(1)
        mean, log_variance = self.mean(x), self.log_variance(x)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        x = self.expand(latent).view(-1, 16, 16, 128).permute(0, 3, 1, 2)
        for layer in self.up:
            x = layer(x.relu())
        error = functional.mse_loss(x[:, 0].sigmoid(), images, reduction="sum")
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (error + divergence) / images.numel()


class Regression(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn, self.write = nn.RNN(256, 8, batch_first=True), nn.Linear(8, 256)

    def forward(self, past: Tensor, present: Tensor) -> Tensor:
        return functional.mse_loss(self.write(self.rnn(past)[1][0]), present)


class Classification(nn.Module):
    def __init__(self, clusters: int = 30) -> None:
        super().__init__()
        self.rnn, self.write = nn.RNN(clusters, 8, batch_first=True), nn.Linear(8, clusters)
        self.one_hot = nn.Buffer(torch.eye(clusters))

    def forward(self, labels: Tensor) -> Tensor:
        labels = labels.long()
        state = self.rnn(self.one_hot[labels[:, :-1]])[1][0]
        return functional.cross_entropy(self.write(state), labels[:, -1])


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "vae": Variational,
    "lae": lambda: Autoencoder(65536, 256, 64),
    "tae": lambda: Autoencoder(256, 128, 64, 32, 16),
    "rrnn": Regression,
    "crnn": Classification,
}


def stepper(name: str, rate: float, compiled: bool) -> Callable[..., Any]:
    """A function that takes one step of fused Adam on a batch."""
    torch.set_flush_denormal(True)  # As XLA does; the moments of dead units are slow otherwise.
    # By default `nn.RNN` stays eager. Traced, each of the C-RNN's 128 steps gets its own C++ build.
    torch._dynamo.config.allow_rnn = name == "rrnn"
    network = NETWORKS[name]()
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
    loss = torch.compile(network) if compiled else network

    def step(*batch: Tensor) -> None:
        optimiser.zero_grad()
        loss(*batch).backward()
        optimiser.step()

    return step
