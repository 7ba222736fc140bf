"""What most people would write: python five_lines.py FILE. The last column is the label."""

import sys

import pandas as pd
from scipy.stats import beta
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

table = pd.read_csv(sys.argv[1])
y = table.pop(table.columns[-1])
X = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
errors = (HistGradientBoostingClassifier().fit(X_train, y_train).predict(X_test) != y_test).sum()
print(beta.ppf(0.95, errors + 1, len(y_test) - errors))
