"""The generative models, and what they share: fitting, convergence and forecasts."""
