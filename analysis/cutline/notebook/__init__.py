"""The ways in for arrays: `threshold` and a scikit-learn estimator. They need no workspace."""
