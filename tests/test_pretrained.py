"""Pretrained networks: they agree with PyTorch, and bad files are refused."""

import hashlib
import json

import huggingface_hub
import jax
import numpy as np
import pytest
from tiny_networks import skip_if_offline, tiny_dinov2, tiny_resnet

from fovea_jax.errors import FoveaError
from fovea_jax.pretrained.basic import standardised
from fovea_jax.pretrained.files import locate
from fovea_jax.pretrained.load import load_pretrained

run = jax.jit(lambda network, image: network(image))


def picture(height, width):
    return np.random.default_rng(0).random((height, width, 3), np.float32)


def as_tensor(image):
    torch = pytest.importorskip("torch")
    return torch.from_numpy(standardised(image)).permute(2, 0, 1)[None]


def downloaded(name):
    skip_if_offline()
    return locate(name)


def resnet_in_torch(folder, image):
    x = as_tensor(image)
    from safetensors.torch import load_file
    from torch.nn import functional

    weights = load_file(folder / "model.safetensors")

    def layer(x, name, norm, stride):
        kernel = weights[f"{name}.weight"]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x, stages = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1), {}
    for block in sorted({name[:8] for name in weights if name.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        is_bottleneck = f"{block}.conv3.weight" in weights
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 1 if is_bottleneck else stride).relu()
        y = layer(y, f"{block}.conv2", f"{block}.bn2", stride if is_bottleneck else 1)
        if is_bottleneck:
            y = layer(y.relu(), f"{block}.conv3", f"{block}.bn3", 1)
        if f"{block}.downsample.0.weight" in weights:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
        stages[block[:6]] = x[0].permute(1, 2, 0).numpy()
    return [*stages.values()]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "bottleneck", "timm/resnet18.a1_in1k"])
def test_resnet_agrees_with_pytorch(name, tmp_path):
    is_real, image = "/" in name, picture(75, 98)
    folder = (
        downloaded(name) if is_real else tiny_resnet(tmp_path / name, bottleneck=name != "plain")
    )
    theirs, ours = resnet_in_torch(folder, image), run(load_pretrained(folder), image)
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our, their, atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tiny", "facebook/dinov2-small"])
def test_dinov2_agrees_with_transformers(name, tmp_path):
    transformers, image = pytest.importorskip("transformers"), picture(145, 224)
    folder = downloaded(name) if "/" in name else tiny_dinov2(tmp_path / name)
    oracle = transformers.Dinov2Model.from_pretrained(folder).eval()
    theirs = oracle(as_tensor(image)).last_hidden_state[0].detach().numpy()
    ours = run(load_pretrained(folder), image)
    np.testing.assert_allclose(ours.whole, theirs[0], atol=2e-3)
    np.testing.assert_allclose(ours.patches, theirs[1:].reshape(10, 16, -1), atol=2e-3)
    rounded = run(load_pretrained(folder, bfloat16=True), image).patches
    assert 0 < np.linalg.norm(rounded - ours.patches) < 0.03 * np.linalg.norm(ours.patches)


def test_a_grey_image_is_read_as_rgb_and_a_batch_is_refused(tmp_path):
    network, grey = load_pretrained(tiny_dinov2(tmp_path / "net")), picture(28, 42)[..., :1]
    tokens = run(network, grey).patches
    assert tokens.shape == (2, 3, 32)
    np.testing.assert_allclose(tokens, run(network, grey.repeat(3, 2)).patches, atol=1e-5)
    with pytest.raises(FoveaError, match="vmap"):
        network(grey[None])


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_cut_file_is_named(file, kept, tmp_path):
    path = tiny_resnet(tmp_path / "net") / file
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FoveaError, match=f"{file} is damaged or cut short"):
        load_pretrained(path.parent)


def test_one_changed_bit_in_a_download_is_noticed(tmp_path):
    link = tiny_resnet(tmp_path / "net") / "model.safetensors"
    content = bytearray(link.read_bytes())
    blob = link.rename(tmp_path / hashlib.sha256(content).hexdigest())
    link.symlink_to(blob)
    assert load_pretrained(link.parent).widths == (8, 8, 8, 8)
    content[-4] ^= 1
    blob.write_bytes(content)
    with pytest.raises(FoveaError, match="SHA-256"):
        load_pretrained(link.parent)


def test_offline_the_error_says_what_to_put_where(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.setenv("FOVEA_DATA_DIR", str(tmp_path))
    with pytest.raises(FoveaError, match=r"config\.json and model\.safetensors") as caught:
        load_pretrained("someone/network")
    assert str(tmp_path / "someone/network") in str(caught.value)
    tiny_resnet(tmp_path / "someone/network")
    assert load_pretrained("someone/network").widths == (8, 8, 8, 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model_type": "bert"}, "architecture 'bert'"), ({"num_hidden_layers": 2}, "does not fit")],
)
def test_other_networks_are_refused(change, message, tmp_path):
    path = tiny_dinov2(tmp_path / "net") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(FoveaError, match=message):
        load_pretrained(path.parent)
