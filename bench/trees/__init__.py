"""The benchmark of tree ensembles."""
