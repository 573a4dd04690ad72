# Scoring with catR, which takes one person at a time.

FAILED <- 2

argument_names <- function() union(names(formals(catR::thetaEst)), names(formals(catR::semTheta)))

score <- function(items, answers, priors, arguments) {
  estimate <- catR::thetaEst
  standard_error <- catR::semTheta
  run <- function(step, given) do.call(step, given[names(given) %in% names(formals(step))])
  # An error costs one person's result, and is passed on as a warning.
  attempt <- function(value) {
    tryCatch(value, error = function(error) {
      warning("catR failed for some people: ", conditionMessage(error), call. = FALSE)
      NA_real_
    })
  }
  score_person <- function(row) {
    given <- modifyList(list(it = items$matrix, x = answers[row, ], priorPar = priors[row, ]), arguments)
    theta <- attempt(run(estimate, given))
    if (is.na(theta)) return(c(NA, NA, if (is.nan(theta)) 0 else FAILED)) # NaN is an underflow, not an error
    c(theta, attempt(run(standard_error, c(list(thEst = theta), given))), 0)
  }
  t(vapply(seq_len(nrow(answers)), score_person, numeric(3)))
}
