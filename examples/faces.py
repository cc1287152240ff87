"""What the face experiments share: the command line, the data and the table of results."""

import argparse
import time
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import nn

from skfairdc import FairScratchTicketClassifier
from skfairdc.datasets import load_celeba, load_utkface
from skfairdc.metrics import delta_dp, delta_eo
from skfairdc.nn import ResNet18


def data_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("path", help="UTKFace as a folder or a zip, or CelebA's folder")
    parser.add_argument("--celeba", metavar="TARGET", help="read CelebA, and predict e.g. Smiling")
    parser.add_argument("--seeds", type=int, default=3)
    return parser


def command_line(description):
    parser = data_options(description)
    network = parser.add_mutually_exclusive_group()
    network.add_argument("--reduced", action="store_true", help="a small network, for a CPU")
    network.add_argument("--pretrained", action="store_true", help="start from published weights")
    parser.add_argument("--epochs", type=int, help="30 by default, or 15 if reduced")
    return parser.parse_args()


@cache
def published_weights():
    """ResNet-18 as timm trained it on ImageNet. Only this needs the two packages."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    return load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))


def small_network():
    layers = []
    for n_inputs, width in pairwise([3, 16, 32, 64, 128]):
        convolution = nn.Conv2d(n_inputs, width, 3, stride=2, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 2))


def run(arguments, models):
    """Train each model's network on the images themselves."""
    for model in models.values():
        model.set_params(
            max_epochs=arguments.epochs or (15 if arguments.reduced else 30),
            augment=["flip", "crop"],
            device="auto",
            **_network(arguments, model),
        )
    # At 64×64 they fit in memory, so they are decoded once and not in every epoch.
    measure(arguments, models, lambda files: files.load(), arguments.reduced)


def _network(arguments, model):
    if arguments.reduced:
        return {"module": small_network}
    if not arguments.pretrained:
        # module="resnet18" with the stem for small images
        return {"module": partial(ResNet18, 2, model.hidden_layer_sizes, small_stem=True)}
    torch.manual_seed(0)  # of the new head
    resnet = ResNet18(2, model.hidden_layer_sizes, raw_pixels=True)
    # The published stem halves an image once more than the small one does.
    enlarge = nn.Upsample(scale_factor=2, mode="bilinear")
    return {
        # An instance, so that a ticket searches these weights and draws none.
        "module": nn.Sequential(enlarge, resnet.load_backbone(published_weights())),
        "encoding": None,
        # A tenth of the usual rate spares the weights. A ticket moves only its scores.
        "learning_rate": "auto" if isinstance(model, FairScratchTicketClassifier) else 3e-4,
    }


def measure(arguments, models, as_inputs, reduced):
    """Fit each model on each setting of the data. Only validation rows steer; none selects."""
    if arguments.celeba:
        settings = {arguments.celeba: partial(_celeba, arguments, reduced)}
    else:
        settings = {
            f"α = {alpha}": partial(load_utkface, arguments.path, alpha=alpha, size=64)
            for alpha in ([4] if reduced else [2, 3, 4])
        }
    rows = []
    for setting, load in settings.items():
        for seed in range(arguments.seeds):
            faces = load(random_state=seed)
            parts = faces.train, faces.validation, faces.test
            start = time.perf_counter()
            X, X_val, X_test = (as_inputs(part.data) for part in parts)
            preparing = time.perf_counter() - start
            for name, model in models.items():
                start = time.perf_counter()
                model.set_params(random_state=seed).fit(
                    X,
                    faces.train.target,
                    sensitive_features=faces.train.sensitive_features,
                    X_val=X_val,
                    y_val=faces.validation.target,
                    sensitive_features_val=faces.validation.sensitive_features,
                )
                row = {
                    "Data": setting,
                    "Model": name,
                    "Inputs, s": preparing,
                    "Fit, s": time.perf_counter() - start,
                    "Validation accuracy": 100 * model.score(X_val, faces.validation.target),
                }
                rows.append(row | _figures(faces.test, model.predict(X_test)))
                print(pd.DataFrame(rows[-1:]).round(1).to_string(header=False), flush=True)
    table = pd.DataFrame(rows).groupby(["Data", "Model"], sort=False)
    print("\nMean over the seeds, in percent\n", table.mean().round(1).to_string(), sep="\n")
    print("\nIts standard error\n", table.sem().round(1).to_string(), sep="\n")


def _celeba(arguments, reduced, random_state):
    faces = load_celeba(arguments.path, target=arguments.celeba, size=64)
    if reduced:
        faces.train.update({name: part[:10_000] for name, part in faces.train.items()})
    return faces


def _figures(test, decisions):
    given = {"sensitive_features": test.sensitive_features}
    return {
        "Accuracy": 100 * np.mean(decisions == test.target),
        "ΔDP": 100 * delta_dp(test.target, decisions, **given),
        "ΔEO": 100 * delta_eo(test.target, decisions, agg="mean", **given),
    }
