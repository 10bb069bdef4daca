from scorecards.admin import fleet, runs, scorecards

__all__ = ["fleet", "runs", "scorecards"]
