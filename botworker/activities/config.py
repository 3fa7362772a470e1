"""Reading an activity's `config_json`."""

from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from botworker.errors import Invalid

# PHP writes an empty object as [].
EmptyAsObject = BeforeValidator(lambda value: {} if value is None or value == [] else value)


class StoredConfig(BaseModel):
    """Typed config. Null means the default, and keys that we do not know are left alone."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, stored: Any) -> Self:
        stored = {} if stored is None or stored == [] else stored
        if not isinstance(stored, dict):
            raise Invalid({"": "must be a JSON object"})
        try:
            return cls.model_validate({k: v for k, v in stored.items() if v is not None})
        except ValidationError as error:
            raise Invalid.of(error) from None
