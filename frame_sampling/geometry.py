"""Turn a stored frame into the frame that is shown: apply its pixel aspect, its orientation and the size limit."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral

from PIL import Image

from frame_sampling.records import FrameError

MAX_SIDE = 4096
_SWAPS_SIDES = (
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_270,
    Image.Transpose.TRANSPOSE,
    Image.Transpose.TRANSVERSE,
)


def is_side(pixels: object) -> bool:
    return isinstance(pixels, Integral) and 1 <= int(pixels) <= MAX_SIDE


def check_longest_side(name: str, side: int | None) -> None:
    if side is not None and not is_side(side):
        raise FrameError(f"{name}: the longest side must be from 1 to {MAX_SIDE} pixels, not {side!r}")


def _fitted(width: Fraction, height: Fraction, max_side: int | None) -> tuple[int, int]:
    scale = min(Fraction(1), (max_side or MAX_SIDE) / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)


@dataclass(frozen=True)
class Scaling:
    """The size at which a caller wants upright frames: exactly `size` if it is given, or else within `max_side`."""

    size: tuple[int, int] | None = None
    max_side: int | None = None

    def size_of(self, upright: tuple[int, int]) -> tuple[int, int]:
        return self.size or self.limited(upright)

    def limited(self, size: tuple[int, int]) -> tuple[int, int]:
        width, height = size
        return _fitted(Fraction(width), Fraction(height), self.max_side)

    def apply(self, upright: Image.Image) -> Image.Image:
        return _resized(upright, self.size_of(upright.size))


@dataclass(frozen=True)
class Geometry:
    """How to show the pictures of the source called `name`."""

    name: str
    max_side: int | None
    pixel_aspect: Fraction = Fraction(1)
    orientation: Image.Transpose | None = None

    def __post_init__(self) -> None:
        check_longest_side(self.name, self.max_side)

    def scaled_size(self, width: int, height: int) -> tuple[int, int]:
        """The size to which a stored frame is scaled, before it is rotated."""
        shown_width = width * self.pixel_aspect
        longest = max(shown_width, Fraction(height))
        if self.max_side is None and longest > MAX_SIDE:
            raise FrameError(
                f"{self.name}: frames of {round(shown_width)}x{height} are past the limit of {MAX_SIDE} pixels a side; "
                "set a longest side (max_side) to scale them down"
            )
        return _fitted(shown_width, Fraction(height), self.max_side)

    def upright_size(self, width: int, height: int) -> tuple[int, int]:
        """The size at which a stored frame is shown."""
        return self.turned(*self.scaled_size(width, height))

    def turned(self, width: int, height: int) -> tuple[int, int]:
        """A size before rotation as the size after it, or the other way round."""
        return (height, width) if self.orientation in _SWAPS_SIDES else (width, height)

    def upright(self, scaled: Image.Image) -> Image.Image:
        return scaled if self.orientation is None else scaled.transpose(self.orientation)

    def show(self, stored: Image.Image) -> Image.Image:
        return self.upright(_resized(stored, self.scaled_size(*stored.size)))
