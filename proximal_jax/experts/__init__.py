"""Estimators, by the class of question that they answer."""
