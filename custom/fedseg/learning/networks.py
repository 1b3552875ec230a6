"""The networks that a plan can name. Each maps normalised (N, 3, H, W) frames to (N, classes, H, W) logits."""

from monai.networks.nets import BasicUNet, UNet
from torch import nn

from fedseg.learning.prelu import with_quick_prelu

STRIDE = 16  # Height and width must be multiples of this; `Segmenter` pads them.


def classic_unet(classes: int) -> nn.Module:
    """Ronneberger et al.'s five levels of 64 to 1024 channels, with padding and batch norm."""
    return BasicUNet(2, 3, classes, features=(64, 128, 256, 512, 1024, 64), act="relu", norm="batch", bias=False)


def instance_unet(classes: int) -> nn.Module:
    """FedEvi's: the same shape, with 16 to 256 channels and instance norm."""
    norm = ("instance", {"affine": True})
    return BasicUNet(2, 3, classes, features=(16, 32, 64, 128, 256, 16), act="relu", norm=norm, bias=False)


def small_unet(classes: int) -> nn.Module:
    # MONAI's default PReLU stays: with ReLU this network can collapse to all background.
    network = UNet(2, 3, classes, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2, norm="batch")
    return with_quick_prelu(network)
