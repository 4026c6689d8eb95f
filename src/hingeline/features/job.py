"""What every extractor is told about the work in hand."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hingeline.features.cache import FeatureCache, current_cache
from hingeline.settings import Settings

PRECISIONS = ("auto", "float32", "bfloat16")  # of a network

ProgressReport = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Job:
    """Where work runs and who hears of it. `settings` gives a network its loss."""

    n_jobs: int | None = None
    device: str | None = None
    progress: ProgressReport | None = None
    settings: Settings = field(default_factory=Settings)
    cache: FeatureCache | None = field(default_factory=current_cache)

    def report(self, stage: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(stage, done, total)
