"""Which models answered a scorecard's cases, and which judged them."""

from django.db.models import Count

from everdict.schemas.judges import SealedJudge
from everdict.schemas.summaries import AgentModels
from scorecards.models import Run, Scorecard


def declared_model(card: Scorecard) -> str | None:
    sealed = card.orchestration.model
    return sealed.spec.model if sealed else card.manifest.harness.model


def agent_models(card: Scorecard) -> AgentModels | None:
    counted = Run.objects.filter(scorecard=card, receipt__isnull=False, model__isnull=False)
    runs = counted.values_list("model").annotate(Count("pk")).order_by()
    observed = [str(model) for model, _ in sorted(runs, key=lambda row: (-row[1], row[0]))]
    declared = declared_model(card)
    primary = next(iter(observed), declared)
    return AgentModels(observed=observed[:20], declared=declared, primary=primary) if primary else None


def judge_models(judges: list[SealedJudge]) -> list[str] | None:
    return sorted({judge.model.spec.model for judge in judges if judge.model}) or None
