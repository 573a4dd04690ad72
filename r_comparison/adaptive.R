# Adaptive tests in catR on given answers, one person at a time.

# An error costs one person's row, and is passed on as a warning.
each_person <- function(count, width, work) {
  attempt <- function(row) {
    tryCatch(work(row), error = function(error) {
      warning("catR failed for some people: ", conditionMessage(error), call. = FALSE)
      rep(NA_real_, width)
    })
  }
  t(vapply(seq_len(count), attempt, numeric(width)))
}

replay <- function(items, answers, start, test, stop, final, min_length, longest) {
  padded <- function(values, before = 0) c(rep(NA, before), values, rep(NA, longest - before - length(values)))
  replay_person <- function(row) {
    given <- answers[row, ]
    if (all(is.na(given))) return(rep(NA_real_, 3 * longest + 2))
    # catR fails when the answered items run out, so their number is its limit on the length.
    other <- stop$rule != "length"
    stop$rule <- c(stop$rule[other], "length")
    stop$thr <- c(stop$thr[other], min(longest, sum(!is.na(given))))
    run <- catR::randomCAT(
      itemBank = items$matrix, model = items$model, responses = ifelse(is.na(given), 0, given),
      nAvailable = as.numeric(!is.na(given)), min.length = min(min_length, sum(!is.na(given))),
      start = modifyList(start, list(theta = start$theta[row])), test = test, stop = stop, final = final
    )
    # Several first items get one estimate, after the last of them.
    skipped <- length(run$testItems) - length(run$thetaProv)
    c(padded(run$testItems), padded(run$thetaProv, skipped), padded(run$seProv, skipped), run$thFinal, run$seFinal)
  }
  each_person(nrow(answers), 3 * longest + 2, replay_person)
}

# Every unused item's merit under catR's rule, the higher the better.
merits <- function(items, test, theta, used, x, open) {
  if (test$itemSelect == "MFI" || (!length(used) && test$itemSelect != "bOpt")) {
    return(catR::Ii(theta, items$matrix, model = items$model)$Ii[open])
  }
  settings <- test[intersect(names(test), c("priorDist", "priorPar", "parInt"))]
  merit <- function(item) {
    only <- list(nAvailable = as.numeric(seq_len(nrow(items$matrix)) == item), criterion = test$itemSelect)
    given <- list(items$matrix, model = items$model, theta = theta, out = if (length(used)) used, x = x)
    do.call(catR::nextItem, c(given, only, settings))$info
  }
  vapply(open, merit, 0) * if (test$itemSelect %in% c("bOpt", "MEPV")) -1 else 1
}

# catR has no fictitious items, so they join the real ones in ML, unless a rule for equal answers applies.
estimate <- function(items, settings, used, x, before, fictitious) {
  it <- items$matrix[used, , drop = FALSE]
  if (!is.null(fictitious) && settings$method == "ML" && (is.null(settings$constantPatt) || any(x != x[1]))) {
    it <- rbind(it, fictitious$matrix)
    x <- c(x, fictitious$answers)
  }
  given <- c(list(it = it, x = x, model = items$model), settings[names(settings) != "itemSelect"])
  theta <- do.call(catR::thetaEst, c(given, list(current.th = before, bRange = range(items$matrix[, 2]))))
  c(theta, do.call(catR::semTheta, c(list(theta), given)))
}

# Along `ours`, whose items, theta and se are [person, step]: the rank and share of each item, the estimate and SE
# after it, and whether to stop; then the final estimate and SE.
follow <- function(items, answers, start, test, stop, final, min_length, longest, ours, fictitious = NULL) {
  each_person(nrow(answers), 5 * longest + 2, function(row) {
    given <- as.vector(stats::na.omit(ours$items[row, ]))
    x <- answers[row, given]
    before <- c(start$theta[row], ours$theta[row, ])
    open <- which(!is.na(answers[row, ]))
    steps <- matrix(NA_real_, longest, 5)
    for (step in seq_along(given)) {
      done <- seq_len(step)
      if (test$itemSelect != "random" && step > length(start$fixItems)) {
        merit <- merits(items, test, before[step], given[done[-step]], x[done[-step]], open)
        own <- merit[open == given[step]]
        steps[step, 1:2] <- c(sum(merit > own), own / max(merit))
      }
      steps[step, 3:4] <- estimate(items, test, given[done], x[done], before[step], fictitious)
      open <- setdiff(open, given[step])
      rules <- if (length(open)) stop else modifyList(stop, lapply(stop[c("rule", "thr")], `[`, stop$rule != "minInfo"))
      steps[step, 5] <- length(rules$rule) && catR::checkStopRule(
        before[step + 1], ours$se[row, step], step,
        it = items$matrix[open, , drop = FALSE], model = items$model, stop = rules
      )$decision
    }
    c(steps, if (length(given)) estimate(items, final, given, x, 0, fictitious) else c(NA, NA))
  })
}
