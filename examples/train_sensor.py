"""Trains sensor.onnx: a residual network with GELU and LayerNorm, for a weather sensor.

From the temperature (°C), the relative humidity (%) and the pressure (hPa), it estimates the
grams of water in a kilogram of dry air.

Needs torch, onnx and onnxscript. Run it as `python examples/train_sensor.py`.
"""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

LOWEST = torch.tensor([10.0, 20.0, 950.0])
HIGHEST = torch.tensor([35.0, 80.0, 1050.0])
WIDTH = 12
STEPS = 20_000
BATCH = 256


def water_content(readings: Tensor) -> Tensor:
    """By the Magnus formula for the pressure of saturated vapour."""
    temperature, humidity, pressure = readings.split(1, dim=1)
    vapour = humidity / 100 * 6.112 * torch.exp(17.62 * temperature / (243.12 + temperature))
    return 622 * vapour / (pressure - vapour)


def random_readings(count: int) -> Tensor:
    return LOWEST + (HIGHEST - LOWEST) * torch.rand(count, 3)


class Sensor(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("middle", (HIGHEST + LOWEST) / 2)
        self.register_buffer("spread", (HIGHEST - LOWEST) / 2)
        self.embed = nn.Linear(3, WIDTH)
        self.block = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH)
        )
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, readings: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.embed((readings - self.middle) / self.spread))
        return self.head(hidden + self.block(hidden))


def train() -> Sensor:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    model = Sensor()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        readings = random_readings(BATCH)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(readings), water_content(readings)).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    return model


def main() -> None:
    model = train()
    readings = random_readings(100_000)
    with torch.no_grad():
        error = (model(readings) - water_content(readings)).abs().max()
    print(f"largest error on 100,000 random readings: {error:.3f} g/kg")

    names = {"input_names": ["readings"], "output_names": ["water"]}
    exported = torch.onnx.export(model, (readings[:1],), verbose=False, **names).model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    graph = exported.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        del part.metadata_props[:]
    onnx.checker.check_model(exported, full_check=True)
    onnx.save(exported, Path(__file__).with_name("sensor.onnx"))


if __name__ == "__main__":
    main()
