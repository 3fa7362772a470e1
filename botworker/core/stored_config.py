"""Reading the JSON config of an activity or a middleware step."""

from typing import Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from botworker.core.errors import Invalid

M = TypeVar("M", bound=BaseModel)

# PHP writes an empty object as [].
EmptyAsObject = BeforeValidator(lambda value: {} if value is None or value == [] else value)


def parse_config(model: type[M], stored: Any) -> M:
    """Null means the default. Keys that the model does not know are left alone."""
    stored = {} if stored is None or stored == [] else stored
    if not isinstance(stored, dict):
        raise Invalid({"": "must be a JSON object"})
    try:
        return model.model_validate({k: v for k, v in stored.items() if v is not None})
    except ValidationError as error:
        raise Invalid.of(error) from None


class StoredConfig(BaseModel):
    # Built on first use, so that the config of a platform costs nothing where it is not used.
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def parse(cls, stored: Any) -> Self:
        return parse_config(cls, stored)
