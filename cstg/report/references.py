"""The works that a methods paragraph can cite: the citation, and the reference."""

REFERENCES = {
    "Cox, 1972": "Cox DR (1972). Regression models and life-tables. JRSS B 34:187–220.",
    "Efron, 2011": "Efron B (2011). Tweedie's formula and selection bias. JASA 106:1602–1614.",
    "Rahimi and Recht, 2007": "Rahimi A, Recht B (2007). Random features for large-scale kernel machines. NeurIPS.",
    "Andersen et al., 2003": "Andersen PK, Klein JP, Rosthøj S (2003). Generalised linear models for correlated "
    "pseudo-observations, with applications to multi-state models. Biometrika 90:15–27.",
    "Belloni et al., 2014": "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment effects after "
    "selection among high-dimensional controls. Review of Economic Studies 81:608–650.",
    "George and McCulloch, 1997": "George EI, McCulloch RE (1997). Approaches for Bayesian variable selection. "
    "Statistica Sinica 7:339–373.",
    "López-De-Castro et al., 2024": "López-De-Castro M, García-Galindo A, Armañanzas R (2024). Conformal "
    "stability measure of feature selection algorithms. Proceedings of Machine Learning Research 230:105–119.",
    "Nogueira et al., 2018": "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection "
    "algorithms. Journal of Machine Learning Research 18(174):1–54.",
    "Scott and Berger, 2010": "Scott JG, Berger JO (2010). Bayes and empirical-Bayes multiplicity adjustment in "
    "the variable-selection problem. Annals of Statistics 38:2587–2619.",
    "Spector and Janson, 2024": "Spector A, Janson L (2024). Controlled discovery and localization of signals via "
    "Bayesian linear programming. Journal of the American Statistical Association.",
    "Sristi et al., 2024": "Sristi RD et al. (2024). Contextual feature selection with conditional stochastic "
    "gates. In: International Conference on Machine Learning.",
    "Weinstein et al., 2013": "Weinstein A, Fithian W, Benjamini Y (2013). Selection adjusted confidence "
    "intervals with more power to determine the sign. Journal of the American Statistical Association "
    "108:165–176.",
    "Yamada et al., 2020": "Yamada Y, Lindenbaum O, Negahban S, Kluger Y (2020). Feature selection using "
    "stochastic gates. In: International Conference on Machine Learning.",
}
