"""The best fixed caches for known request probabilities, filled from the requests.

The search is exhaustive where the choices are few, a knapsack for each user where nothing is shared, and else a local
search from many starts. Under XOR it takes up to 64 users. The metric `expected_cost_a_slot` is no bound, and
`expected_cost_error` is its standard error. Under expiry it chooses as if nothing expired, and gives neither.
"""

from .policy import Static as Static
from .search import best_caches as best_caches
