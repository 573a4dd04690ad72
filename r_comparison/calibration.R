# Calibrating with mirt. `plan` has a row for each parameter that is ours to set: see calibration.py.

PRIOR_COLUMNS <- c("prior.type", "prior_1", "prior_2")
LOGIT_OF_ONE <- 999

# mirt's rows, by item number (the group comes last) and parameter name.
find_rows <- function(table, item, name) {
  match(paste(item, name), paste(cumsum(table$name %in% c("a1", "MEAN_1")), table$name))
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

fit <- function(answers, types, categories, anchors, anchored, plan, grid, weights, arguments) {
  suppressPackageStartupMessages(library(mirt))
  colnames(answers) <- paste0("item", seq_along(types))
  fixed <- list(
    data = answers, model = 1, itemtype = types, survey.weights = weights, verbose = FALSE,
    technical = list(customK = categories, message = FALSE)
  )
  call <- modifyList(modifyList(fixed, grid_arguments(grid)), arguments)
  table <- do.call(mirt, c(call, pars = "values"))

  table$est <- FALSE
  table$value[table$class == "nominal" & table$name == "a1"] <- 1
  for (k in seq_along(anchored)) {
    values <- load_file("engines/mirt.R")$item_values(anchors, k)
    table$value[find_rows(table, anchored[k], names(values))] <- values
  }
  rows <- find_rows(table, plan$item, plan$name)
  table$est[rows] <- plan$free == 1
  given <- !is.na(plan$value)
  table$value[rows[given]] <- plan$value[given]
  table[rows, PRIOR_COLUMNS] <- list(plan$prior, plan$first, plan$second)
  # From a table, mirt overlooks a beta prior unless the item has another. This one, on the fixed u, adds 0.
  for (item in plan$item[plan$prior == "expbeta"]) {
    table[find_rows(table, item, "u"), PRIOR_COLUMNS] <- list("norm", LOGIT_OF_ONE, 1 / sqrt(2 * pi))
  }
  shared <- plan$equal >= 0
  if (any(shared)) call$constrain <- unname(split(table$parnum[rows[shared]], plan$equal[shared]))

  model <- do.call(mirt, c(call, list(pars = table)))
  list(
    value = mod2values(model)$value[rows], covariance = covariance_of(model, table$parnum[rows]),
    objective = extract.mirt(model, "logLik") + extract.mirt(model, "logPrior"),
    converged = extract.mirt(model, "converged"), iterations = extract.mirt(model, "iterations")
  )
}
