"""`SimplexClassifier` and `representatives`. Read `fit.py` first; docs/architecture.md says what each file holds."""

from .estimator import SimplexClassifier
from .picking import pick, representatives, soft_labels
from .report import Report
from .space import Space, copies_of

__all__ = ["Report", "SimplexClassifier", "Space", "copies_of", "pick", "representatives", "soft_labels"]
