"""Series of points: taking them in, keeping them compactly, and charting and exporting them."""

from rewardboard_server.series.columns import MARKED_POINT
from rewardboard_server.series.drawing import resolve
from rewardboard_server.series.records import TABLES
from rewardboard_server.series.service import Series

__all__ = ["MARKED_POINT", "TABLES", "Series", "resolve"]
