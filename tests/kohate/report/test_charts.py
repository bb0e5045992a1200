import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate.report import formats
from kohate.report.charts import BOTTOM, LEFT, RIGHT, TOP, line_chart, round_ticks
from kohate.report.pages import environment


def test_points_land_on_the_frame_and_missing_ones_are_left_out():
    chart = line_chart(
        environment("en"), {"<b>": [(0, 0), (3, float("nan")), (4, None), (10, 1)]}, title='"a" & b'
    )
    points = re.search('points="(.*?) "', chart).group(1)
    assert [float(number) for number in re.split("[ ,]", points)] == [LEFT, BOTTOM, RIGHT, TOP]
    assert "<b>" not in chart
    assert '"a"' not in chart
    assert line_chart(environment("en"), {"empty": []}, title="Nothing") == ""


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.floats(-1e6, 1e6), st.floats(0, 1e6))
def test_a_few_rising_ticks_cover_any_range(low, width):
    ticks = round_ticks(low, low + width)
    slack = 1e-5 * (ticks[-1] - ticks[0])
    assert 2 <= len(ticks) <= 7
    assert ticks == sorted(set(ticks))
    assert ticks[0] - slack <= low <= low + width <= ticks[-1] + slack


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0, "0%"),
        (0.0004, "<0.1%"),
        (0.057, "5.7%"),
        (0.456, "46%"),
        (0.996, "99.6%"),
        (1, "100%"),
        (None, "–"),
    ],
)
def test_rounding_never_claims_none_or_all(share, shown):
    assert formats.percent(share) == shown
