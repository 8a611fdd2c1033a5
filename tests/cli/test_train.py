import json

import pytest
from PIL import Image

import sppnet


def test_training_names_a_damaged_image_and_goes_on(run, data):
    labels = json.loads((data / "train.json").read_text())
    labels["images"] = labels["images"][:4]
    (data / "train.json").write_text(json.dumps(labels))
    damaged = data / labels["images"][0]["file_name"]
    damaged.write_bytes(damaged.read_bytes()[:200])

    options = "--preset", "fast", "--no-cache"
    result = run("train", data, "-o", "new/m.safetensors", *options, status=1)
    assert damaged.name in result.stdout
    assert result.stdout.endswith("Saved the model to new/m.safetensors\n")
    assert set(sppnet.load("new/m.safetensors").classes) <= {
        c["name"] for c in labels["categories"]
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("data/train.json -o data/train.json", "is one of the inputs"),
        ("data -o data/test.json", "may be your data"),
        ("data -o data", "is a folder"),
        ("data -o data/test.json/m.safetensors", "is not a folder"),
        ("gone -o m.safetensors", "gone: no such file"),
        ("data/test.json -o m.safetensors", "never trained on"),
        ("data --val data -o m.safetensors", "no validation split"),
    ],
)
def test_mistakes_are_refused_before_training(refused, data, monkeypatch, arguments, cause):
    monkeypatch.setattr(sppnet, "train", lambda *_, **__: pytest.fail("training began"))
    assert cause in refused("train", *arguments.split())


def test_the_demo_finds_coins_that_it_did_not_train_on(run, tmp_path):
    result = run("demo")
    assert "which has 12 other coins, it found 12:" in result.stdout
    with Image.open(tmp_path / "demo-output/coins-found.png") as picture:
        assert any(red != green for _, (red, green, _) in picture.getcolors(1 << 24))
    scores = json.loads(
        run("eval", "demo-output/coins.safetensors", "demo-output/coins", "--json").stdout
    )
    assert scores["ap50"] > 0.95
