from scorecards.admin import fleet, runs, schedules, scorecards

__all__ = ["fleet", "runs", "schedules", "scorecards"]
