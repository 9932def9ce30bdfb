"""What a rig file may say of a gaze stream, under [tracker.lsl]. An empty value leaves it to the stream."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sketchgaze.protocols.settings import Section


def _nan_or_number(text: str) -> str:
    try:
        float(text or 0)
    except ValueError:
        raise ValueError('It should be "nan", or the number that both x and y then have') from None
    return text


_Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]


class EyeChannels(Section):
    """Each is a channel's label, or its number from 1."""

    x: _Text = ""
    """The channel with the horizontal position."""
    y: _Text = ""
    """The channel with the vertical position."""
    pupil: _Text = ""
    """The channel with the pupil's size, if any."""
    valid: _Text = ""
    """The channel that says whether the eye is tracked, if any."""


class GazeStream(Section):
    stream: str = ""
    """The stream's name, which must be unique. Give `address` only if it comes from another computer."""
    left: EyeChannels = EyeChannels()
    """The left eye's channels, by label or by number from 1."""
    right: EyeChannels = EyeChannels()
    """The right eye's channels."""
    mean: EyeChannels = EyeChannels()
    """The channels of a stream with one gaze for both eyes."""
    unit: Literal["", "px", "fraction"] = ""
    """The unit of positions. In fractions, the screen is 1 wide and 1 high."""
    origin: Literal["", "top-left", "bottom-left", "centre-y-up", "centre-y-down"] = ""
    """Where position 0, 0 is, and which way y runs. It is always needed."""
    lost: Annotated[_Text, AfterValidator(_nan_or_number)] = ""
    """What x and y are while the eye is lost: "nan" or a number. Needed without a `valid` channel."""
    min_valid: float = Field(1, gt=0, le=1)
    """The eye is lost while its `valid` channel is below this. With a value under 1, a channel that the stream
    describes as `Confidence` is used."""
    trust_rig: bool = False
    """Accept these keys, with a warning, even where they contradict the stream's description."""
    manufacturer: str = Field("", max_length=100)
    """The tracker's maker, for the methods text and BIDS. By default, what the stream says."""
    model: str = Field("", max_length=100)
    """The tracker's model, for the methods text and BIDS. By default, what the stream says."""

    @model_validator(mode="after")
    def _one_kind_of_gaze(self) -> Self:
        if self.mean != EyeChannels() and not self.left == self.right == EyeChannels():
            raise ValueError("It has `mean` as well as `left` or `right`. Keep `mean` only if the stream has no other")
        return self
