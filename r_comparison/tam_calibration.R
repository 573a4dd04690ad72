# Calibrating with TAM: see tam_calibration.py.

fit <- function(name, answers, group, terms, weights, control) {
  colnames(answers) <- paste0("item", seq_len(ncol(answers)))
  call <- list(resp = answers, Y = terms, group = group, pweights = weights, control = control, verbose = FALSE)
  if (name == "tam.mml.2pl") call$irtmodel <- "GPCM"
  model <- do.call(getExportedValue("TAM", name), call)
  variances <- if (is.null(group)) model$variance else tapply(model$variance, group, mean)
  list(
    slopes = unname(model$B[, 2, 1]), intercepts = unname(model$AXsi), coefficients = as.vector(model$beta),
    variances = as.vector(variances), iterations = model$iter,
    objective = -model$deviance / 2 * if (is.null(weights)) 1 else mean(weights) # it scales them to a mean of 1
  )
}
