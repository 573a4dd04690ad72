# Calibrating with mirt. `plan` has a row for each parameter that is ours to set: see calibration.py.

PRIOR_COLUMNS <- c("prior.type", "prior_1", "prior_2")
LOGIT_OF_ONE <- 999

# mirt's rows, by group, item number (the latent distribution comes last) and parameter name.
find_rows <- function(table, group, item, name) {
  blocks <- cumsum(table$name %in% c("a1", "MEAN_1"))
  size <- blocks[match("MEAN_1", table$name)]
  match(paste((group - 1) * size + item, name), paste(blocks, table$name))
}

grid_arguments <- function(grid) {
  if (!is.null(grid$even)) return(list(quadpts = grid$even[3], technical = list(theta_lim = grid$even[1:2])))
  weigh <- function(Theta, Etable) grid$weights
  list(technical = list(customTheta = matrix(grid$nodes), customPriorFun = weigh))
}

# By parameter number, with 0 for those that are fixed. mirt names a row after all the parameters that share it.
covariance_of <- function(model, wanted) {
  covariance <- extract.mirt(model, "vcov")
  if (anyNA(covariance)) return(matrix(NA_real_, length(wanted), length(wanted)))
  numbers <- lapply(strsplit(rownames(covariance), ".", fixed = TRUE), function(parts) as.integer(parts[-1]))
  rows <- rep(seq_along(numbers), lengths(numbers))[match(wanted, unlist(numbers))]
  result <- unname(covariance[rows, rows, drop = FALSE])
  replace(result, is.na(result), 0)
}

# `rows` are the plan's in the table of parameters. `run` fits the model from a table, with some items free.
set_up <- function(job) {
  suppressPackageStartupMessages(library(mirt))
  plan <- job$plan
  colnames(job$answers) <- paste0("item", seq_along(job$types))
  fixed <- list(
    data = job$answers, model = 1, itemtype = job$types, survey.weights = job$weights, verbose = FALSE,
    technical = list(customK = job$categories, message = FALSE)
  )
  if (!is.null(job$group)) fixed$group <- factor(job$group)
  if (!is.null(job$covariates)) {
    fixed$covdata <- setNames(data.frame(job$covariates), paste0("x", seq_len(ncol(job$covariates))))
    fixed$formula <- reformulate(names(fixed$covdata))
  }
  estimate <- if (is.null(job$group)) mirt else multipleGroup
  settings <- modifyList(grid_arguments(job$grid), job$arguments)
  call <- modifyList(fixed, settings)
  table <- do.call(estimate, c(call, pars = "values"))

  table$est <- FALSE
  table$value[table$class == "nominal" & table$name == "a1"] <- 1
  for (k in seq_along(job$anchored)) {
    values <- load_file("engines/mirt.R")$item_values(job$anchors, k)
    for (group in unique(plan$group)) table$value[find_rows(table, group, job$anchored[k], names(values))] <- values
  }
  rows <- find_rows(table, plan$group, plan$item, plan$name)
  table$est[rows] <- plan$free == 1
  given <- !is.na(plan$value)
  table$value[rows[given]] <- plan$value[given]
  table[rows, PRIOR_COLUMNS] <- list(plan$prior, plan$first, plan$second)
  # From a table, mirt overlooks a beta prior unless the item has another. This one, on the fixed u, adds 0.
  for (k in which(plan$prior == "expbeta")) {
    table[find_rows(table, plan$group[k], plan$item[k], "u"), PRIOR_COLUMNS] <-
      list("norm", LOGIT_OF_ONE, 1 / sqrt(2 * pi))
  }

  run <- function(values = table$value, free = NULL, ...) {
    shared <- plan$equal >= 0 & !(plan$is_own == 1 & plan$item %in% free)
    table$value <- values
    table$value[rows[shared]] <- ave(values[rows[shared]], plan$equal[shared], FUN = function(each) each[1])
    if (any(shared)) call$constrain <- unname(split(table$parnum[rows[shared]], plan$equal[shared]))
    do.call(estimate, c(modifyList(call, list(...)), list(pars = table)))
  }
  list(rows = rows, numbers = table$parnum[rows], run = run, settings = settings)
}

fit <- function(job) {
  ready <- set_up(job)
  model <- ready$run()
  original <- job$plan$is_original == 1
  list(
    value = mod2values(model)$value[ready$rows[original]], covariance = covariance_of(model, ready$numbers[original]),
    objective = extract.mirt(model, "logLik") + sum(extract.mirt(model, "logPrior")),
    converged = extract.mirt(model, "converged"), iterations = extract.mirt(model, "iterations")
  )
}

# A row for each item: the likelihood ratio, Wald's χ², their df, and whether the fits converged.
# DIF's scheme "add" would forget which parameters are fixed, so each item is dropped from a fit in which it is equal.
test_dif <- function(job, free, items, wald) {
  ready <- set_up(job)
  baseline <- ready$run(free = free)
  refit <- function(free, ...) ready$run(mod2values(baseline)$value, free, ...)
  t(vapply(items, function(item) {
    own <- job$plan$is_own == 1 & job$plan$item == item
    test <- function(model, ...) {
      tested <- list(unique(job$plan$name[own]), items2test = item, groups2test = unique(job$plan$group[own]))
      do.call(DIF, c(model, tested, p.adjust = "none", verbose = FALSE, list(...)))
    }
    equal <- if (item %in% free) refit(setdiff(free, item)) else baseline
    ratio <- do.call(test, c(equal, scheme = "drop", ready$settings))
    statistic <- if (wald) test(refit(union(free, item), SE = TRUE), Wald = TRUE)$W else NA
    c(ratio$X2, statistic, ratio$df, ratio$converged && extract.mirt(equal, "converged"))
  }, numeric(4)))
}
