"""The popularity mixture: an online estimate of each user's request law, and the policy that evicts by it.

The estimate mixes the user's own counts and its neighbours', which fade at several speeds, by how well each has
predicted. The policy drops the item that saves least for each byte.
"""

from .policy import Mixture

__all__ = ["Mixture"]
