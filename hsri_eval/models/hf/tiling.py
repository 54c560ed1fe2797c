"""Keep a processor from cutting a frame into tiles. Some make 13 pictures of each, which puts 15 past the context."""

from collections.abc import Mapping
from typing import Any

from PIL import Image, ImageOps

GRIDS = "image_grid_pinpoints"
_SWITCHES = ("do_image_splitting", "crop_to_patches", "slice_mode")
_TILES = "max_image_tiles"


def untiled(processor: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The processor's arguments that turn tiling off, less those that the user has given."""
    images = getattr(processor, "image_processor", None)
    arguments: dict[str, Any] = {name: False for name in _SWITCHES if hasattr(images, name)}
    if grids := getattr(images, GRIDS, None):
        # LLaVA-NeXT and its kin have no switch. The least that they take is an overview and one tile.
        side = min(min(grid) for grid in grids)
        arguments[GRIDS] = [[side, side]]
    if hasattr(images, _TILES) and not arguments:
        arguments[_TILES] = 1
    return {name: value for name, value in arguments.items() if name not in {*given, *given.get("images_kwargs", ())}}


def for_call(processor: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments to pass in each call. The grids go on the processor too, which counts tokens by its own."""
    if GRIDS in arguments:
        setattr(processor.image_processor, GRIDS, arguments[GRIDS])
    return {name: value for name, value in arguments.items() if (name, value) != (_TILES, 1)}


def fit(processor: Any, arguments: Mapping[str, Any], image: Image.Image) -> Image.Image:
    """Mllama's weights want room for four tiles whatever the picture, so it is kept to one by being made to fit."""
    if arguments.get(_TILES) != 1:
        return image
    tile = processor.image_processor.size["width"], processor.image_processor.size["height"]
    return ImageOps.contain(image, tile) if image.width > tile[0] or image.height > tile[1] else image
