"""c-STG, and a whole audit, as scikit-learn estimators."""

from cstg.estimators.predictors import CSTGClassifier, CSTGRegressor
from cstg.estimators.rates import CSTGCountRegressor, CSTGSurvival
from cstg.estimators.selector import StabilitySelector

__all__ = ["CSTGClassifier", "CSTGCountRegressor", "CSTGRegressor", "CSTGSurvival", "StabilitySelector"]
