evaluate <- function(code, variables) eval(parse(text = code), variables, globalenv())
