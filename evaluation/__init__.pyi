from .api import compare as compare
from .api import solve as solve
from .checks import check as check
from .report import figures as figures
from .report import write_report as write_report
from .results import Comparison as Comparison
from .results import Result as Result
from .study.store import load_results as load_results
