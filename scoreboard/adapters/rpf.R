# rpf's EAPscores: Rscript rpf.R BANK ANSWERS SCORES
library(rpf)

# An item's model, and its parameters in rpf's slope-intercept form.
rpf_item <- function(item) {
  steps <- seq_len(item$categories - 1)
  series <- function(stem) unlist(item[paste0(stem, steps)])
  nominal <- function(slope, scores, intercepts) {
    if (item$categories == 2) return(list(rpf.grm(2), c(slope * scores, intercepts))) # rpf.nrm needs three
    list(rpf.nrm(item$categories, T.a = diag(length(steps)), T.c = diag(length(steps))), c(slope, scores, intercepts))
  }
  slope <- item[["D"]] * item[["a"]]
  switch(item$model,
    GRM = list(rpf.grm(item$categories), c(slope, -slope * series("b"))),
    GPCM = ,
    PCM = nominal(slope, steps, -slope * cumsum(series("b"))),
    RSM = nominal(slope, steps, -slope * cumsum(item$b + series("t"))),
    NRM = nominal(1, series("slope"), series("intercept")),
    list(rpf.drm(), c(slope, -slope * item$b, logit(item$c), logit(item$d)))
  )
}

files <- commandArgs(trailingOnly = TRUE)
bank <- read.csv(files[1], colClasses = c(item = "character"))
answers <- read.csv(files[2], colClasses = c(id = "character"), check.names = FALSE)
items <- lapply(seq_len(nrow(bank)), function(k) rpf_item(bank[k, ]))
values <- lapply(items, `[[`, 2)
param <- sapply(values, `[`, seq_len(max(lengths(values))))
dimnames(param) <- list(NULL, bank$item)
data <- answers[bank$item]
data[] <- Map(function(x, first, count) ordered(x - first, seq_len(count) - 1), data, bank$first_category, bank$categories)
scores <- EAPscores(list(
  spec = lapply(items, `[[`, 1), param = param, data = data,
  mean = bank$prior_mean[1], cov = matrix(bank$prior_sd[1]^2), minItemsPerScore = 1L
))
write.csv(data.frame(id = answers$id, theta = scores[[1]], se = scores[[2]]), files[3], row.names = FALSE)
