"""Exports small PyTorch models, and records their gradients.

    python gradients.py ../models/gradients

NAME.safetensors holds an input `x`, its output `y`, factors `slope`, and under each parameter's name the gradient of
`sum(y * slope)`. Between them the models hold every group of float nodes that the passes fuse.
"""

import sys
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn


class Convolutional(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(8)
        self.branch, self.branch_norm = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.expand, self.depthwise = nn.Conv2d(8, 16, 1), nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.project, self.groups = nn.Conv2d(16, 8, 1), nn.GroupNorm(2, 8)
        self.padded, self.up = nn.Conv2d(8, 4, 3), nn.ConvTranspose2d(4, 4, 2, stride=2, bias=False)
        self.instances = nn.InstanceNorm2d(4, affine=True)
        self.scale, self.shift = nn.Parameter(torch.ones(16, 1, 1)), nn.Parameter(torch.ones(1))
        self.lone_norm, self.head = nn.BatchNorm2d(4), nn.Linear(64, 5)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.stem_norm(self.stem(x)))
        x = F.relu(self.branch_norm(self.branch(x)) + x)
        x = self.depthwise(F.relu6(self.expand(x))) * self.scale + self.shift
        x = F.silu(self.groups(self.project(x * F.relu6(x + 3) / 6)))
        x = self.padded(F.pad(F.max_pool2d(x, 2), (0, 1, 0, 1)))
        x = F.mish(self.instances(self.up(x)))
        x = self.lone_norm(x * F.hardsigmoid(x))
        return self.head(x.flatten(1))


class Attention(nn.Module):
    """A decoder's layer, with shared keys and rotary positions, and then an encoder's."""

    def __init__(self) -> None:
        super().__init__()
        self.gain, self.angles = nn.Parameter(torch.ones(16)), nn.Parameter(torch.ones(6, 4))
        self.query, self.key, self.value = nn.Linear(16, 16), nn.Linear(16, 8), nn.Linear(16, 8)
        self.position_bias = nn.Parameter(torch.ones(1, 4, 6, 6))
        self.norm, self.joint = nn.LayerNorm(16), nn.Linear(16, 48, bias=False)
        self.up, self.down = nn.Linear(16, 24), nn.Linear(24, 16)

    def rotated(self, x: Tensor) -> Tensor:
        return x * self.angles.cos() + torch.cat((-x[..., 2:], x[..., :2]), -1) * self.angles.sin()

    def forward(self, x: Tensor) -> Tensor:
        def heads(x: Tensor, count: int) -> Tensor:
            return x.reshape(2, 6, count, 4).transpose(1, 2)

        def repeated(x: Tensor) -> Tensor:
            return x[:, :, None].expand(2, 2, 2, 6, 4).reshape(2, 4, 6, 4)

        def joined(x: Tensor) -> Tensor:
            return x.transpose(1, 2).reshape(2, 6, 16)

        h = self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        query, key = self.rotated(heads(self.query(h), 4)), repeated(self.rotated(heads(self.key(h), 2)))
        scores = query @ key.transpose(2, 3) * 0.5 + self.position_bias
        x = x + joined(scores.softmax(-1) @ repeated(heads(self.value(h), 2)))

        query, key, value = (heads(part, 4) for part in self.joint(self.norm(x)).chunk(3, -1))
        scores = (query @ key.transpose(2, 3) / 2).masked_fill(torch.ones(6, 6).triu(1).bool(), float("-inf"))
        x = x + joined(scores.softmax(-1) @ value)
        return F.gelu(self.down(F.gelu(self.up(x))), approximate="tanh")


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10, 8)
        self.lstm, self.gru, self.rnn = nn.LSTM(8, 5, bidirectional=True), nn.GRU(10, 6), nn.RNN(6, 4)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.rnn(self.gru(self.lstm(self.embedding(tokens))[0])[0])[0]


def fold_pads(path: Path) -> None:
    """Without its own folding, the exporter computes the pads in a way that no fusion sees through."""
    model = onnx.load(path)
    model.graph.initializer.append(onnx.helper.make_tensor("pads", onnx.TensorProto.INT64, [8], [0] * 6 + [1, 1]))
    next(node for node in model.graph.node if node.op_type == "Pad").input[1] = "pads"
    onnx.save(model, path)


def record(net: nn.Module, x: Tensor, path: Path) -> None:
    with torch.no_grad():
        for name, tensor in net.eval().state_dict().items():
            if tensor.is_floating_point():
                is_factor = tensor.dim() == 1 and name.endswith(("running_var", "weight"))
                tensor.uniform_(*((0.5, 1.5) if is_factor else (-0.6, 0.6)))
    # Folding would rename the weights, and merge the batch norms into them.
    torch.onnx.export(net, (x,), path.with_suffix(".onnx"), opset_version=16, do_constant_folding=False, dynamo=False)
    y = net.double()(x.double() if x.is_floating_point() else x)
    slope = torch.randn(y.shape) / 8
    (y * slope).sum().backward()
    gradients = {name: parameter.grad.float() for name, parameter in net.named_parameters()}
    save_file(gradients | {"x": x, "y": y.detach().float(), "slope": slope}, path.with_suffix(".safetensors"))
    # The tests' absolute tolerance would let any answer pass for a gradient that is tiny.
    assert all(gradient.abs().max() > 1e-3 for gradient in gradients.values())


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    record(Attention(), torch.randn(2, 6, 16), folder / "attention")
    record(Recurrent(), torch.randint(10, (5, 3)), folder / "recurrent")
    record(Convolutional(), torch.randn(2, 3, 12, 12), folder / "convolutional")
    fold_pads(folder / "convolutional.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
