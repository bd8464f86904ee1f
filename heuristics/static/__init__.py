"""The best fixed caches for known request probabilities."""

from .policy import Static as Static
from .search import best_caches as best_caches
