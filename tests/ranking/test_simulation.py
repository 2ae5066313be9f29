import pytest

from benchmarks.significance import SCENARIOS, simulate_scenario


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_false_positive_rate_and_power(scenario):
    rates = simulate_scenario(scenario, table_count=5)
    assert rates.false_positive <= 0.12  # three standard errors above 0.05, for 100 columns
    assert rates.power >= 0.4
    assert rates.untested == 0 or "random walks" in scenario
