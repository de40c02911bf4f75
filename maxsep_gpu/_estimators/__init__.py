"""The scikit-learn estimators, one a file. Each exports and restores its own state."""

# The module of each estimator. The package and `load` import one on first use, as scikit-learn is slow to load.
MODULES = {
    "ESZSL": "eszsl",
    "ESZSLCV": "search",
    "KernelESZSL": "kernel",
    "NearestMean": "nearest_mean",
    "OneShot": "one_shot",
    "SimplexClassifier": "simplex",
}
