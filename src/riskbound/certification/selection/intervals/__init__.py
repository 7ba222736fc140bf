"""The search for a regressor, and for the members that adapt its intervals to the row."""
