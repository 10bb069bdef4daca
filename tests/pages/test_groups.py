from tests.support.planted import a_shop, answered, planted


def test_the_pages_show_causes_slices_and_tasks(admin):
    good, bad = a_shop(broken=False), a_shop()
    page = admin.text(f"scorecards/{bad.id}")
    assert "Why 20 trials did not pass More examples 12 KeyError: 'invoice … is gone'" in page
    assert "Far more often with tag billing: 100% of these cases, 0% of the others" in page
    assert "orders 75.0%" in page
    assert "de 0.0%" in admin.text(f"scorecards/{bad.id}/groups?by=vars.lang")
    assert "is gone' new" in admin.text(f"scorecards/compare?baseline={good.id}&candidate={bad.id}")
    assert "billing 50.0%" in admin.text("pivot?by=tag")
    report = admin.html(f"scorecards/{bad.id}/report")
    assert "By vars.lang" in report
    assert "Error: &lt;b&gt;order&lt;/b&gt; … is closed" in report
    case_id = bad.dataset_cases.order_by("pk").last().key
    for path in (f"scorecards/{bad.id}", "runs", f"runs?scorecardId={bad.id}", f"scorecards/{bad.id}/report"):
        assert case_id not in admin.text(path)


def test_a_spot_checks_page_says_what_is_fixed_and_offers_no_promotion(admin):
    cases = [{"task": "Where is it?"}]
    before = planted(cases, lambda case, trial: answered("no"))
    card = planted(cases, lambda case, trial: answered("yes"), cases={"failedIn": before.id})
    page = admin.text(f"scorecards/{card.id}")
    assert "Fixed 1 Where is it? 0/1 → 1/1" in page
    assert "Make this the baseline" not in page
    assert "cannot be gated" in admin.text(f"scorecards/compare?baseline={before.id}&candidate={card.id}")
