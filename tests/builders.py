"""Make kblp's inner objects by hand, with no fit."""

import numpy as np

import kblp
from kblp._components.basis import Basis
from kblp._components.function import Function
from kblp._components.kernel.kernels import KernelBasis
from kblp._components.plane import PlaneBasis
from kblp._components.spline.spline import Spline
from kblp._data.features import plain_features
from kblp._data.reader import features_of, survey


def bound(knowledge, names):
    """Return a rule, its text or a Knowledge as a statement about numeric features."""
    item = kblp.rule(knowledge) if isinstance(knowledge, str) else knowledge
    return item._bind(plain_features(names), "mine")


def features_in(X):
    return features_of(survey(X, None))


def kernel_basis(kernel, centers, linear, mean, spread, standardize=False):
    kernels = KernelBasis(kernel, np.array(centers, dtype=float), mean, spread, standardize)
    plane = PlaneBasis(kernels.shift, kernels.scale) if linear else None
    return Basis([kernels], spread, plane, standardize)


def spline_function(axes, intercept, tables):
    plane = PlaneBasis().component(np.array([intercept]))
    return Function([Spline.of(axes, tables), plane], np.array([axis.spread for axis in axes]))


def program_of(problem):
    """Return a Problem's whole program, with its meshes refined."""
    return problem._fitter.program(problem._imposed())
