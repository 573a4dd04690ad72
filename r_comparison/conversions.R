# Fitted mirt models and tables of item parameters, read from and written to .rds files.

refuse <- function(...) stop(structure(class = c("refusal", "condition"), list(message = paste0(...))))

traces <- function(items, theta) lapply(items, mirt::probtrace, Theta = matrix(theta))

items_of <- function(model) lapply(seq_len(mirt::extract.mirt(model, "nitems")), mirt::extract.item, x = model)

one_group <- function(model, group) {
  if (!methods::is(model, "MultipleGroupClass")) {
    if (!is.null(group)) refuse("the model has no groups. Leave group out")
    return(model)
  }
  groups <- mirt::extract.mirt(model, "groupNames")
  if (!isTRUE(group %in% groups)) {
    refuse("the model has the groups ", toString(groups), ". Name one with group=, or save extract.group(model, name)")
  }
  mirt::extract.group(model, match(group, groups))
}

# Slopes and intercepts from category 0 on. The rating scale types each have signs of their own,
# so their logits, which are straight lines, are read off mirt's probabilities at 0 and 1.
read_item <- function(item, name, values) {
  series <- function(stem) unname(values[grepl(paste0("^", stem, "[0-9]+(_1)?$"), names(values))])
  lines <- function(logits) list(slopes = logits[2, ] - logits[1, ], intercepts = logits[1, ])
  traced <- function() traces(list(item), 0:1)[[1]]
  above <- function(p) 1 - t(apply(p, 1, cumsum))[, -ncol(p), drop = FALSE]
  from_zero <- function(values) values - values[1]
  a <- unname(values["a1"])
  switch(class(item)[1],
    dich = list(
      type = "2PL", slopes = c(0, a), intercepts = c(0, values[["d"]]), lower = values[["g"]], upper = values[["u"]]
    ),
    graded = list(type = "graded", slopes = c(0, a), intercepts = c(0, series("d"))),
    gpcm = ,
    nominal = list(type = class(item)[1], slopes = a * from_zero(series("ak")), intercepts = from_zero(series("d"))),
    rating = ,
    grsmIRT = c(type = "graded", lines(cbind(0, stats::qlogis(above(traced()))))),
    rsm = ,
    gpcmIRT = c(type = "gpcm", lines(log(traced() / traced()[, 1]))),
    refuse("item '", name, "' is of mirt's class '", class(item)[1], "', which has no counterpart here. ",
           "Fit it as 1PL to 4PL, graded, gpcm, a rating scale or nominal")
  )
}

read_mirt <- function(model, group, theta) {
  suppressPackageStartupMessages(library(mirt))
  model <- one_group(model, group)
  if (!identical(class(model)[1], "SingleGroupClass")) {
    refuse("it holds a ", class(model)[1], ". Save a model from mirt() or multipleGroup()")
  }
  factors <- extract.mirt(model, "nfact")
  if (factors > 1) refuse("the model has ", factors, " dimensions, and pyirtbridge is unidimensional. Fit one factor")
  names <- extract.mirt(model, "itemnames")
  items <- items_of(model)
  values <- lapply(coef(model)[seq_along(names)], function(table) table[1, ])
  latent <- coef(model)[[length(names) + 1]][1, ]
  list(
    program = "mirt", names = names, itemtypes = extract.mirt(model, "itemtype"),
    items = unname(Map(read_item, items, names, values)), first_category = extract.mirt(model, "mins"),
    mean = latent["MEAN_1"], variance = latent["COV_11"], density = model@Options$dentype,
    regression = length(model@Model$lrPars) > 0, probabilities = traces(items, theta)
  )
}

# A table of parameters, or the list(it, model, D) that write_catr saves.
read_table <- function(saved) {
  if (!is.list(saved) || is.data.frame(saved)) saved <- list(it = saved)
  table <- if (is.null(saved[["it"]])) mirt_coefficients(saved) else saved[["it"]]
  if (length(dim(table)) != 2) {
    refuse("it holds neither a fitted mirt model nor a table of item parameters. Save one of them with saveRDS")
  }
  cells <- lapply(seq_len(ncol(table)), function(k) {
    column <- table[, k, drop = TRUE]
    if (is.numeric(column) || all(is.na(column))) as.numeric(column) else ifelse(is.na(column), "", as.character(column))
  })
  list(
    program = "table", cells = cells, names = rownames(table), columns = colnames(table),
    model = saved[["model"]], D = saved[["D"]]
  )
}

# What mirt's coef returns, simplified or not, as the one table that write.csv makes of the simplified kind.
mirt_coefficients <- function(saved) {
  if (!is.null(saved[["GroupPars"]])) {
    estimates <- lapply(saved, function(table) stats::setNames(table[1, ], colnames(table)))
    latent <- estimates[["GroupPars"]]
    estimates <- estimates[seq_len(match("GroupPars", names(saved)) - 1)]
    headings <- unique(unlist(lapply(estimates, names)))
    items <- matrix(unlist(lapply(estimates, `[`, headings)), ncol = length(headings), byrow = TRUE)
    dimnames(items) <- list(names(estimates), headings)
    saved <- c(list(items = items, means = latent[["MEAN_1"]], cov = latent[["COV_11"]]), saved["lr.betas"])
  }
  if (is.null(saved[["items"]])) return(NULL)
  if (!is.null(saved[["lr.betas"]])) refuse("the model has a latent regression, so no one prior. Save its $items alone")
  data.frame(items = saved[["items"]], means = saved[["means"]][[1]], variance = saved[["cov"]][[1]])
}

read_rds <- function(path, group, theta) {
  tryCatch({
    saved <- tryCatch(suppressWarnings(readRDS(path)), error = function(error) {
      refuse("R cannot read it (", conditionMessage(error), "). Write it with saveRDS, not save")
    })
    from_mirt <- identical(attr(class(saved), "package"), "mirt")
    if (from_mirt) read_mirt(saved, group, theta) else read_table(saved)
  }, refusal = function(refusal) list(refusal = refusal$message))
}

write_mirt <- function(path, items, first_category, mean, sd, theta) {
  model <- load_file("engines/mirt.R")$fixed_model(items, first_category, mean, sd)
  saveRDS(model, path)
  traces(items_of(model), theta)
}

write_catr <- function(path, matrix, names, model, D) {
  rownames(matrix) <- names
  saveRDS(list(it = matrix, model = model, D = D), path)
}

catr_probabilities <- function(matrix, model, D, theta) {
  at <- lapply(theta, function(point) catR::Pi(point, matrix, model = model, D = D)$Pi)
  if (is.null(model)) at <- lapply(at, function(right) cbind(1 - right, right))
  lapply(seq_len(nrow(matrix)), function(k) do.call(rbind, lapply(at, function(table) stats::na.omit(table[k, ]))))
}
