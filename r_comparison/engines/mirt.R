# Scoring with mirt. `items` comes from parameters.mirt_items.

NOT_CONVERGED <- 1
FAILED <- 2

argument_names <- function() setdiff(c(names(formals(mirt::fscores)), names(formals(stats::nlm))), c("...", "f", "p"))

item_values <- function(items, k) {
  count <- items$categories[k]
  slopes <- items$slopes[k, seq_len(count)]
  intercepts <- items$intercepts[k, seq_len(count)]
  series <- function(stem, values) stats::setNames(values, paste0(stem, seq_len(count) - 1))
  switch(items$types[k],
    graded = c(a1 = slopes[2], series("d", intercepts)[-1]),
    gpcm = c(a1 = slopes[2], series("d", intercepts)),
    nominal = c(a1 = 1, series("ak", slopes), series("d", intercepts)),
    c(a1 = slopes[2], d = intercepts[2], g = items$lower[k], u = items$upper[k])
  )
}

# mirt makes a model only from data, so it gets a few made-up rows that show every category.
fixed_model <- function(items, first_category = 0, mean = 0, sd = 1) {
  suppressPackageStartupMessages(library(mirt))
  rows <- seq_len(2 * max(items$categories))
  data <- sweep(outer(rows, items$categories, `%%`), 2, first_category, `+`)
  colnames(data) <- items$names
  build <- function(...) {
    technical <- list(customK = items$categories, message = FALSE)
    mirt(data, 1, itemtype = items$types, technical = technical, verbose = FALSE, ...)
  }
  table <- build(pars = "values")
  owner <- cumsum(table$name %in% c("a1", "MEAN_1"))
  values <- c(lapply(seq_along(items$types), item_values, items = items), list(c(MEAN_1 = mean, COV_11 = sd^2)))
  for (k in seq_along(values)) {
    own <- which(owner == k)
    table$value[own[match(names(values[[k]]), table$name[own])]] <- values[[k]]
  }
  table$est <- FALSE
  build(pars = table, TOL = NaN)
}

last <- new.env()

remembered_model <- function(items) {
  if (!identical(last$items, items)) {
    last$model <- fixed_model(modifyList(items, list(names = paste0("item", seq_along(items$types)))))
    last$items <- items
  }
  last$model
}

custom_prior <- function(uniform, histogram) {
  flat <- function(Theta, ...) stats::dunif(Theta[, 1], uniform[1], uniform[2])
  if (!is.null(uniform)) return(list(custom_den = flat))
  if (!is.null(histogram)) list(custom_theta = matrix(histogram$nodes), custom_den = function(...) histogram$weights)
}

# One row takes another path through fscores, with other results, so the first row is always sent twice.
score_group <- function(model, answers, prior, arguments) {
  fixed <- list(
    object = model, response.pattern = answers[c(1, seq_len(nrow(answers))), , drop = FALSE],
    mean = prior[1], cov = matrix(prior[2]^2), verbose = FALSE
  )
  scores <- withCallingHandlers(
    do.call(mirt::fscores, modifyList(fixed, arguments)),
    warning = function(condition) {
      if (!grepl("failed to converge", conditionMessage(condition))) return()
      # mirt lists rows of this block, which mean nothing to the caller. The flags say who.
      warning("Some factor score estimates failed to converge successfully", call. = FALSE)
      invokeRestart("muffleWarning")
    }
  )
  flags <- numeric(nrow(scores))
  flags[which(attr(scores, "converge_info_code") >= 3)] <- NOT_CONVERGED
  flags[is.na(scores[, 1]) & !is.nan(scores[, 1])] <- FAILED # NaN is an underflow, not an error
  cbind(unclass(scores)[, 1:2], flags)[-1, , drop = FALSE]
}

score <- function(items, answers, priors, arguments) {
  model <- remembered_model(items)
  arguments <- c(arguments, custom_prior(arguments[["uniform"]], arguments[["histogram"]]))
  arguments[c("uniform", "histogram")] <- NULL
  if (!is.null(arguments[["cov"]])) arguments$cov <- as.matrix(arguments$cov)
  # mirt gives NA for a row with no answers, and then loses its flags for the others.
  result <- cbind(matrix(NA_real_, nrow(answers), 2), 0)
  answered <- which(rowSums(!is.na(answers)) > 0)
  for (rows in split(answered, sprintf("%a %a", priors[answered, 1], priors[answered, 2]))) {
    result[rows, ] <- score_group(model, answers[rows, , drop = FALSE], priors[rows[1], ], arguments)
  }
  result
}
