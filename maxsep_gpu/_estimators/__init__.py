"""scikit-learn estimators over the solves. Import them from `maxsep_gpu`."""
