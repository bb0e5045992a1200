import numpy as np
from scipy import special

from kohate_core.logistic import expit, log_expit, logit


def test_the_logistic_functions_are_scipys():
    log_odds = np.r_[-np.inf, -800, np.linspace(-30, 30, 61), 800, np.inf]
    np.testing.assert_allclose(expit(log_odds), special.expit(log_odds))
    np.testing.assert_allclose(log_expit(log_odds), special.log_expit(log_odds))
    shares = np.linspace(0, 1, 21)
    np.testing.assert_allclose(logit(shares), special.logit(shares), atol=1e-12)
