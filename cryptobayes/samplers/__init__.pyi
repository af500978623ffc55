from .regression.size_prior import BetaBernoulli as BetaBernoulli
from .regression.steps import PolyaGammaStep as PolyaGammaStep
from .regression.steps import ReversibleJumpStep as ReversibleJumpStep
