"""From a table or an AnnData to variables, perturbations, covariates and order."""
