"""What the two face experiments share: the command line, the data and the table of results."""

import argparse
import time
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from torch import nn

from skfairdc.datasets import load_celeba, load_utkface
from skfairdc.metrics import delta_dp, delta_eo
from skfairdc.nn import ResNet18


def command_line(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("path", help="UTKFace as a folder or a zip, or CelebA's folder")
    parser.add_argument("--celeba", metavar="TARGET", help="read CelebA, and predict e.g. Smiling")
    parser.add_argument("--reduced", action="store_true", help="a small network, for two CPU cores")
    parser.add_argument("--seeds", type=int, default=3)
    return parser.parse_args()


def small_network():
    layers = []
    for n_inputs, width in pairwise([3, 16, 32, 64, 128]):
        convolution = nn.Conv2d(n_inputs, width, 3, stride=2, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 2))


def run(arguments, models):
    """Fit each model on each setting of the data. Only validation rows steer; none selects."""
    if arguments.celeba:
        settings = {arguments.celeba: partial(_celeba, arguments)}
    else:
        alphas = [4] if arguments.reduced else [2, 3, 4]
        settings = {
            f"α = {alpha}": partial(load_utkface, arguments.path, alpha=alpha, size=64)
            for alpha in alphas
        }
    for model in models.values():
        # module="resnet18" with the stem for small images
        resnet = partial(ResNet18, 2, model.hidden_layer_sizes, small_stem=True)
        module, epochs = (small_network, 15) if arguments.reduced else (resnet, 30)
        model.set_params(module=module, max_epochs=epochs, augment=["flip", "crop"], device="auto")

    rows = []
    for setting, load in settings.items():
        for seed in range(arguments.seeds):
            faces = load(random_state=seed)
            # At 64×64 they fit in memory, so they are decoded once and not in every epoch.
            X, X_val, X_test = (
                part.data.load() for part in (faces.train, faces.validation, faces.test)
            )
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
                row = {"Data": setting, "Model": name, "Fit, s": time.perf_counter() - start}
                rows.append(row | _figures(faces.test, model.predict(X_test)))
                print(pd.DataFrame(rows[-1:]).round(1).to_string(header=False), flush=True)
    table = pd.DataFrame(rows).groupby(["Data", "Model"], sort=False)
    print("\nMean over the seeds, in percent\n", table.mean().round(1).to_string(), sep="\n")
    print("\nIts standard error\n", table.sem().round(1).to_string(), sep="\n")


def _celeba(arguments, random_state):
    faces = load_celeba(arguments.path, target=arguments.celeba, size=64)
    if arguments.reduced:
        faces.train.update({name: part[:10_000] for name, part in faces.train.items()})
    return faces


def _figures(test, decisions):
    given = {"sensitive_features": test.sensitive_features}
    return {
        "Accuracy": 100 * np.mean(decisions == test.target),
        "ΔDP": 100 * delta_dp(test.target, decisions, **given),
        "ΔEO": 100 * delta_eo(test.target, decisions, agg="mean", **given),
    }
