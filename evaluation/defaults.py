"""What applies where the user says nothing. The command line shows these, so this module imports nothing."""

TIME_LIMIT = 20.0
# Past 10 million requests, or rows of demand, the time limit grows with them, so that a single pass still fits.
ROWS_A_SECOND = 500_000
# Up to so many requests, or rows of demand, the slower solvers also run unasked.
SMALL_ROWS = 5_000
TOLERANCE = 0.001
BACKTEST_PERIODS = 28
