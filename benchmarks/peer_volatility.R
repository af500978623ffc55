# For peer_volatility.py: reads returns.txt, and writes svtlsample's parameter draws to draws.csv.

library(stochvol)
set.seed(1)
returns <- scan("returns.txt", quiet = TRUE)

# The model without leverage has a faster-mixing sampler, whose last draw is our starting point.
pilot <- svtsample(
  returns, draws = 500, burnin = 500, designmatrix = "ar0", thin = 50, quiet = TRUE
)
last <- nrow(para(pilot))

# By default stochvol samples an approximation to the model. On Bitcoin its sigma then sinks from
# 0.26 to under 0.1, where the log likelihood is lower by 50 or more.
fit <- svtlsample(
  returns, draws = 10000, burnin = 1000, designmatrix = "ar0", thin = 100,
  startpara = as.list(para(pilot)[last, c("mu", "phi", "sigma", "nu")]),
  startlatent = as.numeric(latent(pilot)[last, ]),
  expert = list(correct_model_misspecification = TRUE),
  keeptime = "last", quiet = TRUE
)

draws <- data.frame(as.matrix(para(fit)), mean = as.numeric(svbeta(fit)))
write.csv(draws, "draws.csv", row.names = FALSE)
