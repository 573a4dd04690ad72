# Calls a user's scoring function. Its file is read once for each stamp.

sourced <- new.env()

users_function <- function(file, name, stamp) {
  if (is.null(sourced[[stamp]])) {
    contents <- new.env(parent = globalenv())
    source(file, local = contents, chdir = TRUE)
    sourced[[stamp]] <- contents
  }
  get0(name, sourced[[stamp]], mode = "function", inherits = FALSE)
}

parameters_of <- function(file, name, stamp) {
  scorer <- users_function(file, name, stamp)
  if (!is.null(scorer)) c("", names(formals(scorer)))
}

call_scorer <- function(file, name, stamp, bank, codes, method) {
  scorer <- users_function(file, name, stamp)
  bank <- as.data.frame(bank)
  colnames(codes) <- bank$item
  scores <- if ("method" %in% names(formals(scorer))) scorer(bank, codes, method = method) else scorer(bank, codes)
  if (is.matrix(scores) && "theta" %in% colnames(scores)) scores <- as.data.frame(scores)
  if (is.list(scores)) lapply(scores, drop) else drop(scores)
}
