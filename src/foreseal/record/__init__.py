"""The Record: one flat, validated table of forecasts and outcomes."""

import signal

from foreseal.record.making import make_record
from foreseal.record.shape import BINARY, STATUS, TIME, Form, Record, forecast_columns

__all__ = ["BINARY", "STATUS", "TIME", "Form", "Record", "forecast_columns", "make_record"]

# Loading polars makes a blocked call go on waiting after Ctrl-C. This puts Python's way back.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)
