"""What applies where the user says nothing. The command line shows these, so this module imports nothing."""

TIME_LIMIT = 20.0
# Up to so many requests, or rows of demand, the slower solvers also run unasked.
SMALL_ROWS = 5_000
TOLERANCE = 0.001
BACKTEST_PERIODS = 28
