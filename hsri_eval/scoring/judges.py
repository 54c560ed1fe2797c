"""A judge is started as an LLM extractor is, from settings of its own."""

from hsri_eval.errors import InputError
from hsri_eval.scoring.extractors import extractor_class
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.parts import ExtractorSettings


class _Judge(ExtractorSettings):
    key_flag = "--judge-key-env"


def judge_of(settings: Settings) -> ExtractorSettings | None:
    if not settings.judge:
        return None
    judge = _Judge(
        extractor=settings.judge,
        extractor_url=settings.judge_url,
        extractor_key_env=settings.judge_key_env,
        extractor_device=settings.extractor_device,
    )
    try:
        kind = extractor_class(judge)
    except InputError:
        kind = None
    if not (kind and (kind.has_weights or kind.is_served)):
        raise InputError(f"--judge {settings.judge!r} is not hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME.")
    return judge


def llms_of(settings: Settings) -> tuple[ExtractorSettings, ...]:
    """The settings of a run's extractor, and then those of its judge if it has one."""
    return settings.part(ExtractorSettings), *filter(None, [judge_of(settings)])
