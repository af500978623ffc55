"""Out-of-sample forecasts, scored beside what a quant would use instead."""
