from .estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
from .estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
from .estimators.forests import RandomForestClassifier as RandomForestClassifier
from .estimators.forests import RandomForestRegressor as RandomForestRegressor
from .estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
from .estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
from .estimators.trees import ExtraTreeClassifier as ExtraTreeClassifier
from .estimators.trees import ExtraTreeRegressor as ExtraTreeRegressor

__version__: str
