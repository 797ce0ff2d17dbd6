"""The shallow baselines of Liang et al. (2018): regressors on 18 ratios of distances between landmarks.

The paper does not list its ratios. These are ours, on SCUT-FBP5500's 86 points.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from fbpbench import Array, Arrays, Estimator, InputError, Inputs, Task

POINTS = 86
OUTLIER = 4  # Deviations. A few landmark files are scrambled, and would drag a least-squares fit.
SAMPLES_FOR_KERNEL = 600
SAMPLES_FOR_PROCESS = 10_000

# Each distance is the mean over its pairs of points, left and right.
DISTANCES = {
    "face height": [(0, 11)],
    "face width": [(5, 17)],
    "jaw width": [(8, 14)],
    "chin width": [(10, 12)],
    "pupils": [(58, 59)],
    "inner eyes": [(42, 54)],
    "eye width": [(42, 46), (50, 54)],
    "eye height": [(44, 48), (52, 56)],
    "brow width": [(22, 26), (32, 36)],
    "brow to eye": [(29, 44), (39, 52)],
    "nose width": [(64, 68)],
    "nose length": [(60, 66), (72, 66)],
    "mouth width": [(73, 79)],
    "mouth height": [(76, 82), (76, 83)],
    "nose to mouth": [(66, 76)],
    "mouth to chin": [(82, 11), (83, 11)],
    "nose to chin": [(66, 11)],
    "eye to mouth": [(58, 79), (59, 73)],
}
RATIOS = [
    ("face height", "face width"),
    ("jaw width", "face width"),
    ("chin width", "jaw width"),
    ("pupils", "face width"),
    ("inner eyes", "eye width"),
    ("eye width", "face width"),
    ("eye height", "eye width"),
    ("brow width", "face width"),
    ("brow to eye", "pupils"),
    ("nose width", "face width"),
    ("nose length", "face height"),
    ("mouth width", "nose width"),
    ("mouth width", "jaw width"),
    ("mouth height", "mouth width"),
    ("nose to mouth", "nose to chin"),
    ("mouth to chin", "face height"),
    ("nose to chin", "nose length"),
    ("eye to mouth", "pupils"),
]


def ratios(inputs: Inputs) -> Array:
    points = np.asarray(inputs.landmarks, dtype=float)
    if points.shape[1] != POINTS:
        raise InputError(f"The geometric models need SCUT-FBP5500's {POINTS} landmarks, not {points.shape[1]}.")
    length = {
        name: np.mean([np.linalg.norm(points[:, a] - points[:, b], axis=1) for a, b in pairs], axis=0)
        for name, pairs in DISTANCES.items()
    }
    return np.column_stack([length[over] / np.maximum(length[under], 1e-6) for over, under in RATIOS])


def standardised(features: Array, fitted: Arrays) -> Array:
    return np.asarray(np.clip((features - fitted["centre"]) / fitted["scale"], -OUTLIER, OUTLIER))


def fit(regressor: str, inputs: Inputs, targets: Array) -> Arrays:
    features = ratios(inputs)
    low, centre, high = np.percentile(features, [16, 50, 84], axis=0)
    fitted = {"centre": centre, "scale": np.maximum((high - low) / 2, 1e-6)}
    x, mean, deviation = standardised(features, fitted), targets.mean(), targets.std() or 1.0
    y = (targets - mean) / deviation
    if regressor == "linear":
        linear = LinearRegression().fit(x, y)
        weights, intercept = linear.coef_, linear.intercept_
    elif regressor == "svr":
        svr = SVR(gamma=0.5 / x.shape[1]).fit(x, y)
        weights, intercept = svr.dual_coef_[0], svr.intercept_[0]
        fitted |= {"support": svr.support_vectors_, "gamma": np.array(svr.gamma)}
    else:
        process = _gaussian_process(x, y)
        signal = process.kernel_.k1
        weights, intercept = process.alpha_ * signal.k1.constant_value, 0.0
        fitted |= {"support": process.X_train_, "gamma": np.array(0.5 / signal.k2.length_scale**2)}
    return fitted | {"weights": weights * deviation, "intercept": np.array(intercept * deviation + mean)}


def _gaussian_process(x: Array, y: Array) -> GaussianProcessRegressor:
    """The cost is cubic, so the kernel is tuned on a random part of the training samples."""
    if len(x) > SAMPLES_FOR_PROCESS:
        raise InputError(f"geometric-gaussian takes at most {SAMPLES_FOR_PROCESS} training samples. Use geometric-svr.")
    part = np.random.permutation(len(x))[:SAMPLES_FOR_KERNEL]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned = GaussianProcessRegressor(ConstantKernel() * RBF(5.0) + WhiteKernel(0.5)).fit(x[part], y[part])
    return GaussianProcessRegressor(tuned.kernel_, optimizer=None).fit(x, y)


def predict(inputs: Inputs, fitted: Arrays) -> Array:
    x = standardised(ratios(inputs), fitted)
    if "support" in fitted:
        x = rbf_kernel(x, fitted["support"], gamma=fitted["gamma"].item()) if len(fitted["support"]) else x[:, :0]
    return np.asarray(x @ fitted["weights"] + fitted["intercept"])


def geometric(task: Task, regressor: str) -> Estimator:
    return Estimator(partial(fit, regressor), predict)
