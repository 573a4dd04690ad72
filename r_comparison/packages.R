# Which packages this R has, and installing more.

package_version_or_na <- function(package) {
  if (nzchar(system.file(package = package))) utils::packageDescription(package)$Version else NA_character_
}

describe <- function(packages) {
  list(version = format(getRversion()), home = R.home(), packages = vapply(packages, package_version_or_na, ""))
}

# R builds a package in a staging folder, so an interrupted install leaves nothing but its lock behind.
install <- function(packages, repository) {
  library <- getOption("pyirtbridge.library")
  dir.create(library, recursive = TRUE, showWarnings = FALSE)
  .libPaths(c(.libPaths(), library))
  unlink(Sys.glob(file.path(library, "00LOCK*")), recursive = TRUE)
  tryCatch(utils::install.packages(packages, lib = library, repos = repository, quiet = TRUE), error = function(error) {
    warning(conditionMessage(error))
  })
}
