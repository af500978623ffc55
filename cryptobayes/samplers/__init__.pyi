from .regression import PolyaGammaStep as PolyaGammaStep
from .regression import ReversibleJumpStep as ReversibleJumpStep
from .size_prior import BetaBernoulli as BetaBernoulli
