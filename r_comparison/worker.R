# The R half of the worker: runs a function of one of our files, and hands back plain data.

files <- new.env()

# Packages from `r setup` have a library for each minor version of R, searched last.
use_libraries <- function(libraries) {
  library <- file.path(libraries, format(getRversion()[, 1:2]))
  options(pyirtbridge.library = library)
  .libPaths(c(.libPaths(), library))
}

# Each file is read once, into an environment of its own. It can call another's functions through load_file.
load_file <- function(file) {
  if (is.null(files[[file]])) {
    contents <- new.env(parent = globalenv())
    contents$load_file <- function(name) load_file(file.path(dirname(file), name))
    sys.source(file, contents)
    files[[file]] <- contents
  }
  files[[file]]
}

plain <- function(value) {
  if (is.null(value) || is.numeric(value) || is.logical(value)) return(unclass(value))
  if (is.character(value) || is.factor(value)) return(enc2utf8(as.character(value)))
  if (is.list(value)) return(lapply(unclass(value), plain))
  stop("an R object of class ", class(value)[1], " cannot be sent to Python")
}

serve <- function(file, name, arguments) {
  warnings <- character()
  keep <- function(warning) {
    warnings <<- union(warnings, trimws(conditionMessage(warning)))
    tryInvokeRestart("muffleWarning")
  }
  reply <- tryCatch(
    withCallingHandlers(
      list(value = plain(do.call(get(name, load_file(file), inherits = FALSE), arguments))),
      warning = keep
    ),
    error = function(error) list(error = trimws(conditionMessage(error)))
  )
  c(reply, list(warnings = warnings))
}
