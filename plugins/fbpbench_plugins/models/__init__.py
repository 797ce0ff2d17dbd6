"""The built-in models. A new backbone is a row in a table."""

from collections.abc import Iterator
from dataclasses import replace

from fbpbench import ModelEntry, Option, hookimpl
from fbpbench_plugins.citations import BOUGOURZI, LIANG, LIN, OQUAB, TIMM

HERE = "fbpbench_plugins.models"

BACKBONES = [
    ("resnext50", "ResNeXt-50 32x4d", "resnext50_32x4d.a1h_in1k", BOUGOURZI),
    ("inception-v3", "Inception-v3, without its auxiliary head", "inception_v3.tv_in1k", BOUGOURZI),
    ("resnet18", "ResNet-18", "resnet18.a1_in1k", BOUGOURZI),
    ("resnet50", "ResNet-50", "resnet50.a1_in1k", BOUGOURZI),
    ("resnet101", "ResNet-101", "resnet101.tv_in1k", BOUGOURZI),
    ("resnet152", "ResNet-152", "resnet152.tv_in1k", BOUGOURZI),
    ("wide-resnet50", "Wide ResNet-50-2", "wide_resnet50_2.tv_in1k", BOUGOURZI),
    ("vgg16", "VGG-16", "vgg16.tv_in1k", BOUGOURZI),
    ("mobilenetv3", "MobileNetV3-Large", "mobilenetv3_large_100.ra_in1k", TIMM),
    ("convnext-tiny", "ConvNeXt-Tiny", "convnext_tiny.in12k_ft_in1k", TIMM),
]
FROM_SCRATCH = [
    ("lenet", "LeNet, small and quick, from scratch"),
    ("alexnet", "AlexNet for small faces, from scratch"),
    ("googlenet", "GoogLeNet without its auxiliary heads, from scratch"),
]
SHALLOW = [
    ("linear", "Linear regression"),
    ("gaussian", "Gaussian-process regression"),
    ("svr", "Support-vector regression"),
]

SIZE = Option(0, "input pixels; 0 leaves it to the recipe, then to the model", low=0, high=2048)
WEIGHTS = Option("default", "default, paper (torchvision's), none, a timm tag or a file", path=True)
FREEZE = Option(0, "leave the stem and so many blocks untrained", low=0)
DECAY = Option(1.0, "factor on the learning rate per block downwards", low=0, high=1)
NAME = Option("", "a timm model, such as resnet50.a1_in1k", required=True)


@hookimpl
def fbpbench_models() -> Iterator[ModelEntry]:
    yield ModelEntry(
        "rex-incep",
        "ResNeXt-50 and Inception-v3 side by side, trained end to end",
        f"{HERE}.rex_incep:rex_incep",
        citation=BOUGOURZI,
        options={
            "weights": Option("default", "for both branches", choices=["default", "paper", "none"]),
            "resnext": WEIGHTS,
            "inception": WEIGHTS,
            "size": SIZE,
        },
        capturable=True,
    )
    for name, description, timm_name, citation in BACKBONES:
        yield ModelEntry(
            name,
            description,
            f"{HERE}.backbones:backbone",
            citation=citation,
            options={"weights": WEIGHTS, "size": SIZE},
            fixed={"name": timm_name},
            capturable=True,
        )
    for width in ("small", "base"):
        yield ModelEntry(
            f"dinov2-{width}",
            f"DINOv2 ViT-{width[0].upper()}/14, its lower blocks trained more gently",
            f"{HERE}.dinov2:dinov2",
            citation=OQUAB,
            options={
                "weights": WEIGHTS,
                "size": SIZE,
                "depth": Option(12, "keep so many blocks", low=1, high=12),
                "freeze": replace(FREEZE, default=3),
                "decay": replace(DECAY, default=0.75),
            },
            fixed={"name": f"vit_{width}_patch14_dinov2.lvd142m"},
            capturable=True,
        )
    yield ModelEntry(
        "timm",
        "Any timm model",
        f"{HERE}.backbones:backbone",
        citation=TIMM,
        options={
            "name": NAME,
            "weights": WEIGHTS,
            "size": SIZE,
            "freeze": FREEZE,
            "decay": DECAY,
            "pool": Option("default", "both: class token and mean patch token", choices=["default", "both"]),
        },
    )
    for name, description in FROM_SCRATCH:
        yield ModelEntry(
            name,
            description,
            f"{HERE}.from_scratch:from_scratch",
            citation=LIN,
            options={"weights": Option("none", "none, or a safetensors file", path=True), "size": SIZE},
            fixed={"name": name},
            capturable=True,
        )
    for name, description in SHALLOW:
        yield ModelEntry(
            f"geometric-{name}",
            f"{description} on 18 ratios of landmark distances",
            f"{HERE}.geometric:geometric",
            tasks=["regression"],
            citation=LIANG,
            fixed={"regressor": name},
            reads=["landmarks"],
            estimator=True,
        )
    yield ModelEntry(
        "probe",
        "A ridge or logistic head on cached features of a frozen timm model",
        f"{HERE}.probe:probe",
        citation=TIMM,
        options={
            "name": NAME,
            "weights": WEIGHTS,
            "size": SIZE,
            "layers": Option(4, "how many of the last", low=1),
        },
        estimator=True,
    )
