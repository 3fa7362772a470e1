"""Fitting a request to one model's server, by what it has rejected before and what it rejects now.

No list of model names stays current, so whatever we chose and the server turns down is changed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from botworker.core.message import Prompt, ToolCall
from botworker.providers.answer import starts_inside_reasoning, without_reasoning
from botworker.providers.completion import Completion, ProviderError, Stop
from botworker.providers.selection import Model, through_chat
from botworker.providers.tool_schemas import portable
from botworker.providers.traits import REJECTED_FIELDS, Trait

# What is kept of a prompt that did not fit into the model's context.
SHRINKAGE = 0.7
# Room for the usual history, passages and answer. On a small machine Ollama starts with 4,096.
OLLAMA_CONTEXT_TOKENS = 16_384
_BYTES_PER_TOKEN = 4
_NO_SUCH_ROUTE = (404, 405, 501)
_NO_REASONING = ("none", "minimal")


@dataclass(frozen=True)
class Fitting:
    model: Model
    prompt: Prompt
    is_fallback: bool = False
    traits: Mapping[str, int] = field(default_factory=dict)
    """Those that the request has been fitted to."""

    @classmethod
    def to(
        cls, model: Model, prompt: Prompt, traits: Mapping[str, int], *, is_fallback: bool
    ) -> "Fitting":
        if prompt.files:
            prompt = prompt.with_images_as(partial(replace, tokens=model.image_tokens))
        if prompt.tools:
            prompt = replace(prompt, tools=tuple(map(portable, prompt.tools)))
        fitting = cls(model, prompt, is_fallback)
        for trait in Trait:
            if trait in traits:
                fitting = fitting._with(trait, traits[trait])
        return fitting

    def after(self, error: ProviderError) -> "Fitting | None":
        """The request, changed so that the server may take it. None if there is no way."""
        model, prompt, changed = self.model, self.prompt, self
        if lesson := self._lesson_in(error):
            # The same lesson twice means that the server turns down both ways.
            changed = self if lesson in self.traits.items() else self._with(*lesson)
        # The bot's parameters were chosen for its own model, and must not cost it a fallback.
        elif self.is_fallback and error.parameter == "temperature":
            changed = replace(self, model=replace(model, temperature=None))
        elif self.is_fallback and error.parameter == "reasoning_effort":
            changed = replace(self, model=replace(model, reasoning_effort=None))
        # An image that is rejected for any other reason would fail every follow-up too.
        elif not (error.is_an_outage or error.is_refusal or error.is_empty or error.parameter):
            changed = replace(self, prompt=prompt.without_images())
        return None if (changed.model, changed.prompt) == (model, prompt) else changed

    def can_mend(self, error: ProviderError) -> bool:
        return self.after(error) is not None

    def confirmed_by(self, completion: Completion, *, is_free: bool) -> dict[str, int]:
        """The model's traits, now that an answer has shown that the changes were the right ones."""
        traits, message = dict(self.traits), completion.message
        # Without its usage, every streamed answer would be charged its worst case.
        if self.model.streams and completion.usage is None and not is_free:
            traits[Trait.CANNOT_STREAM] = 1
        if self.prompt.is_last and any(isinstance(part, ToolCall) for part in message.parts):
            traits[Trait.REJECTS_TOOL_CHOICE] = 1
        if starts_inside_reasoning(message.text):
            traits[Trait.REASONS_WITHOUT_OPENING_TAG] = 1
        elif completion.stop is Stop.COMPLETE and self.may_reason_untagged:
            traits |= {self._proof: 1} if without_reasoning(message.text) else {}
        return traits

    @property
    def reasons_untagged(self) -> bool:
        return Trait.REASONS_WITHOUT_OPENING_TAG in self.traits

    @property
    def may_reason_untagged(self) -> bool:
        """Such reasoning looks like an answer until it ends, so a new model is not yet trusted."""
        if self.reasons_untagged:
            return True
        is_proven = self._proof in self.traits or Trait.STARTS_PLAINLY in self.traits
        return not (is_proven or self.model.is_known_to_start_plainly)

    @property
    def _proof(self) -> Trait:
        is_off = self.model.reasoning_effort in _NO_REASONING
        return Trait.STARTS_PLAINLY_WITHOUT_REASONING if is_off else Trait.STARTS_PLAINLY

    def _lesson_in(self, error: ProviderError) -> tuple[Trait, int] | None:
        model = self.model
        if error.is_overflow:
            return self._way_to_fit()
        if error.is_blind:
            return Trait.CANNOT_SEE_IMAGES, 1
        if error.parameter == "protocol" and model.protocol == "openai":
            return Trait.NEEDS_RESPONSES, 1
        # An OpenAI key can be limited to Chat Completions, and the error names the missing scope.
        is_closed = error.http_status in _NO_SUCH_ROUTE or "api.responses" in error.message
        if is_closed and model.is_protocol_ours:
            return Trait.SPEAKS_ONLY_CHAT, 1
        if error.parameter == "token_field" and model.protocol == "openai":
            is_old = model.token_field == "max_tokens"
            return Trait.REJECTS_MAX_TOKENS if is_old else Trait.REJECTS_MAX_COMPLETION_TOKENS, 1
        if error.parameter == "reasoning_effort" and model.is_effort_ours:
            is_off = model.reasoning_effort == "none"
            return Trait.ALWAYS_REASONS if is_off else Trait.REJECTS_EFFORT, 1
        if error.parameter == "stream":
            return Trait.CANNOT_STREAM, 1
        rejected = (trait for trait, name in REJECTED_FIELDS.items() if name == error.parameter)
        return next(((trait, 1) for trait in rejected), None)

    def _way_to_fit(self) -> tuple[Trait, int] | None:
        size = self.prompt.most_tokens()
        is_ollamas_default = self.model.protocol == "ollama" and not self.model.context_tokens
        # A longer prompt may have overflowed a context that is larger than ours already.
        if is_ollamas_default and size < OLLAMA_CONTEXT_TOKENS * _BYTES_PER_TOKEN:
            return Trait.NEEDS_MORE_CONTEXT, OLLAMA_CONTEXT_TOKENS
        return (Trait.CONTEXT, int(size * SHRINKAGE)) if self.prompt.history_parts else None

    def _with(self, trait: Trait, value: int) -> "Fitting":
        model, prompt = self.model, self.prompt
        match trait:
            case Trait.CONTEXT:
                prompt = prompt.within(value)
            case Trait.CANNOT_SEE_IMAGES:
                prompt = prompt.without_images()
            case Trait.NEEDS_MORE_CONTEXT:
                model = replace(model, context_tokens=model.context_tokens or value)
            case Trait.CANNOT_STREAM:
                model = replace(model, streams=False)
            case Trait.SPEAKS_ONLY_CHAT if model.is_protocol_ours:
                model = through_chat(model, has_tools=bool(prompt.tools))
            case Trait.NEEDS_RESPONSES if model.protocol == "openai":
                model = replace(model, protocol="responses")
            case Trait.REJECTS_MAX_TOKENS:
                model = replace(model, token_field="max_completion_tokens")
            case Trait.REJECTS_MAX_COMPLETION_TOKENS:
                model = replace(model, token_field="max_tokens")
            case Trait.ALWAYS_REASONS if model.is_effort_ours and model.reasoning_effort == "none":
                model = replace(model, reasoning_effort="low")
            case Trait.REJECTS_EFFORT if model.is_effort_ours:
                model = replace(model, reasoning_effort=None)
            case _ if trait in REJECTED_FIELDS:
                model = replace(model, omits=model.omits | {REJECTED_FIELDS[trait]})
        return Fitting(model, prompt, self.is_fallback, {**self.traits, trait: value})
