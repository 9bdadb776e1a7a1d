"""Finds ripples that make an image classifier call a photo seen through them a goldfish.

    python examples/adversarial_water.py --out build/water

The variable is the water's surface at the start. The server runs the waves and refracts the photo through
them, PyTorch classifies what is seen, and one `backward` goes through all three.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pullback
import skimage
import timm
import torch
from PIL import Image, ImageOps
from timm.data.imagenet_info import ImageNetInfo

SAMPLE = Path(skimage.__file__).with_name("data") / "chelsea.png"  # A cat.
GOLDFISH = 1  # Of ImageNet's 1,000 classes.
CONFIDENCE = 0.95
LIKENESS = 100  # The weight of the mean squared change to the photo.
STEPS = 64


class Classifier:
    def __init__(self, name: str) -> None:
        try:
            self.model = timm.create_model(name, pretrained=True).eval().requires_grad_(False)
        except (OSError, RuntimeError, ValueError) as error:
            sys.exit(f"error: --model {name}: cannot load it: {error}")
        if self.model.num_classes != 1000:
            sys.exit(f"error: --model {name}: it has {self.model.num_classes} classes, not ImageNet's 1,000")
        config: Any = self.model.pretrained_cfg
        self.size: int = config["input_size"][-1]
        self.mean, self.std = torch.tensor(config["mean"]), torch.tensor(config["std"])

    def __call__(self, image: torch.Tensor) -> torch.Tensor:
        """Each class's log probability, for an image [row, column, colour] from 0 to 1."""
        logits: torch.Tensor = self.model(((image - self.mean) / self.std).permute(2, 0, 1)[None])
        return logits[0].log_softmax(0)

    def verdict(self, image: torch.Tensor) -> str:
        best, index = self(image).max(0)
        return f"{ImageNetInfo().index_to_description(int(index)).split(',')[0]}, {best.exp():.1%}"


def open_photo(path: Path) -> Image.Image:
    """Upright and in 8-bit colour, with white behind any transparency."""
    try:
        with Image.open(path) as file:
            photo = ImageOps.exif_transpose(file)
        if photo.mode == "F":
            raise ValueError("its pixels are floating-point numbers; save it with 8 or 16 bits")
        if photo.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
            photo = Image.fromarray(np.rint(np.asarray(photo) / 257))
        white = Image.new("RGBA", photo.size, "white")
        return Image.alpha_composite(white, photo.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        sys.exit(f"error: --photo {path}: {getattr(error, 'strerror', None) or error}")


def as_tensor(photo: Image.Image) -> torch.Tensor:
    return torch.tensor(np.asarray(photo)) / 255


def water_over(photo: torch.Tensor) -> dict[str, Any]:
    return {
        "simulator": "wave",
        "settings": {"precision": "float32", "steps": STEPS, "dt": 0.5, "dx": 1},
        "inputs": {"height": 0, "speed": 1, "damping": 0.02, "bottom": photo, "refraction": 10},
        "outputs": ["image"],
    }


def find_ripples(
    client: pullback.Client, photo: torch.Tensor, classify: Classifier, iterations: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Gives the surface at the start, and the view through it after the waves have run."""
    surface = torch.zeros(photo.shape[:2], requires_grad=True)
    optimizer = torch.optim.Adam([surface], lr=0.05)
    with client.session(water_over(photo)) as session:
        for iteration in range(iterations + 1):
            seen = pullback.torch.rollout(session, inputs={"height": surface})["image"][-1]
            # Rounds to 8 bits as the saved picture will, but lets the gradient pass.
            seen = seen + ((255 * seen).round() / 255 - seen).detach()
            log_confidence = classify(seen)[GOLDFISH]
            print(f"iteration {iteration:3}: goldfish, {log_confidence.exp():.1%}", flush=True)
            if log_confidence.exp() > CONFIDENCE or iteration == iterations:
                break
            optimizer.zero_grad()
            torch.autograd.backward(LIKENESS * (seen - photo).square().mean() - log_confidence)
            optimizer.step()
    return surface.detach(), seen.detach()


def draw(panels: dict[str, torch.Tensor], path: Path) -> None:
    figure, axes = plt.subplots(1, len(panels), figsize=(7.2, 2.7), layout="constrained")
    for axis, (title, picture) in zip(axes, panels.items(), strict=True):
        axis.imshow(picture.numpy(), cmap="Blues_r")
        axis.set_title(title, fontsize=10)
        axis.set_axis_off()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Finds ripples that turn a photo into a goldfish.")
    parser.add_argument("--server", metavar="ADDRESS", help="by default, a private one is started")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the results go")
    parser.add_argument("--photo", type=Path, default=SAMPLE, help="scikit-image's cat by default")
    parser.add_argument("--model", default="vgg16.tv_in1k", help="a timm name; %(default)s by default")
    parser.add_argument("--iterations", type=int, default=300, metavar="N", help="at most; 300 by default")
    args = parser.parse_args()
    if args.iterations < 1:
        parser.error("--iterations must be at least 1")
    original = open_photo(args.photo)
    args.out.mkdir(parents=True, exist_ok=True)

    with pullback.connect(args.server) if args.server else pullback.local() as client:
        classify = Classifier(args.model)
        photo = as_tensor(ImageOps.fit(original, (classify.size, classify.size)))
        surface, seen = find_ripples(client, photo, classify, args.iterations)

    for name, array in {"photo.png": photo, "seen.png": seen, "surface.npy": surface}.items():
        pullback.save(args.out / name, array)
    saved = as_tensor(open_photo(args.out / "seen.png"))
    before, after = f"Still water: {classify.verdict(photo)}", f"Ripples: {classify.verdict(saved)}"
    panels = {before: photo, "The surface at the start": surface, after: saved}
    draw(panels, args.out / "adversarial_water.jpg")
    change = (saved - photo).square().mean().sqrt()
    print(f"{before}. {after}. The pixels change by {change:.3f} RMS. See {args.out}.")
    if classify(saved)[GOLDFISH].exp() <= CONFIDENCE:
        sys.exit(
            f"error: the goldfish is under {CONFIDENCE:.0%}; try more --iterations or a less plain photo"
        )


if __name__ == "__main__":
    try:
        main()
    except (pullback.Error, OSError) as error:
        sys.exit(f"error: {error}")
