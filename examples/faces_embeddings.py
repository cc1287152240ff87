"""Faces with no GPU: the features of a frozen, published ResNet-18, and then a fair head."""

from faces import data_options, measure, published_weights

from skfairdc import DistanceCovarianceClassifier
from skfairdc.nn import ResNet18

parser = data_options(__doc__)
# On UTKFace's validation rows, no later stage, coarser grid or larger image did clearly better.
parser.add_argument("--stage", type=int, default=2, help="the last of the four stages to run")
parser.add_argument("--grid", type=int, default=4, help="the regions along a side of an image")
arguments = parser.parse_args()

backbone = ResNet18().load_backbone(published_weights())


def embed(files):
    return backbone.embed(files.load(), arguments.stage, arguments.grid)


heads = {
    "Unconstrained": DistanceCovarianceClassifier(fairness_weight=0),
    "Parity, max_gap = 0.02": DistanceCovarianceClassifier(),
    "Equalized odds, max_gap = 0.02": DistanceCovarianceClassifier(constraints="equalized_odds"),
}
measure(arguments, heads, embed, reduced=True)
