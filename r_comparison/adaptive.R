# Adaptive tests in catR on given answers, one person at a time.

replay <- function(items, answers, start, test, stop, final, min_length, longest) {
  padded <- function(values, before = 0) c(rep(NA, before), values, rep(NA, longest - before - length(values)))
  replay_person <- function(row) {
    given <- answers[row, ]
    run <- catR::randomCAT(
      itemBank = items$matrix, model = items$model, responses = ifelse(is.na(given), 0, given),
      nAvailable = as.numeric(!is.na(given)), min.length = min_length,
      start = modifyList(start, list(theta = start$theta[row])), test = test, stop = stop, final = final
    )
    # Several first items get one estimate, after the last of them.
    skipped <- length(run$testItems) - length(run$thetaProv)
    c(padded(run$testItems), padded(run$thetaProv, skipped), padded(run$seProv, skipped), run$thFinal, run$seFinal)
  }
  # An error costs one person's test, and is passed on as a warning.
  attempt <- function(row) {
    tryCatch(replay_person(row), error = function(error) {
      warning("catR failed for some people: ", conditionMessage(error), call. = FALSE)
      rep(NA_real_, 3 * longest + 2)
    })
  }
  t(vapply(seq_len(nrow(answers)), attempt, numeric(3 * longest + 2)))
}
