"""What most people would write: python intervals_by_hand.py FILE. The last column is the target."""

import sys

import pandas as pd
from mapie.regression import SplitConformalRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

X = pd.read_csv(sys.argv[1])
y = X.pop(X.columns[-1])
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
model = HistGradientBoostingRegressor().fit(X_train, y_train)
intervals = SplitConformalRegressor(model, confidence_level=0.9).conformalize(X_test, y_test)
print(intervals.predict_interval(X_test[:1])[1])
