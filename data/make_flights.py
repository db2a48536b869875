"""Make flights.csv from the full nycflights13 table.

python data/make_flights.py path/to/nycflights13/data/flights.csv.zip
"""

import sys
from pathlib import Path

import pandas as pd

ROWS = 20_000
LATE_MINUTES = 15  # the US Bureau of Transportation Statistics' definition of a delay


def main(source: str) -> None:
    flights = pd.read_csv(source).dropna(subset=["dep_delay", "arr_delay"])
    flights = flights[flights["carrier"] != "OO"]  # 29 flights all year: too few to sample
    flights = flights.sample(ROWS, random_state=0).sort_index()
    dates = pd.to_datetime(flights[["year", "month", "day"]])
    table = pd.DataFrame(
        {
            "month": dates.dt.month_name().str[:3],
            "weekday": dates.dt.day_name().str[:3],
            "hour": flights["hour"],
            "carrier": flights["carrier"],
            "origin": flights["origin"],
            "distance": flights["distance"],
            "dep_delay": flights["dep_delay"].astype(int),
            "late": (flights["arr_delay"] >= LATE_MINUTES).astype(int),
        }
    )
    table.to_csv(Path(__file__).with_name("flights.csv"), index=False, lineterminator="\n")


if __name__ == "__main__":
    main(sys.argv[1])
