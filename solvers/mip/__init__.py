"""From a Pyomo model to an answer from HiGHS that can be trusted."""
