from .comparison import figures as figures
from .comparison import write_report as write_report
